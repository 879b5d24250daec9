#include "result_commands.h"

#include <algorithm>
#include <iostream>

#include "evaluation_table.h"
#include "exit_status.h"
#include "messages.h"
#include "process.h"
#include "progress.h"
#include "tileseg/describe.h"
#include "tileseg/model_choice.h"
#include "tileseg/results.h"

namespace tileseg::cli {
namespace {

namespace fs = std::filesystem;

int64_t failures(const std::vector<CaseResult>& results) {
  return std::ranges::count(results, CaseResult::Status::kFailed, &CaseResult::status);
}

/// Prints each case and the totals, and returns the exit status.
int write_cases(const std::function<std::vector<CaseResult>(const BatchCallbacks&)>& command) {
  ProgressPrinter printer(/*show_progress=*/false, /*verbose=*/false);
  const std::vector<CaseResult> results = command(stopping_on_signals(printer.callbacks()));
  const int64_t failed = failures(results);
  const int64_t stopped =
      std::ranges::count(results, CaseResult::Status::kStopped, &CaseResult::status);
  std::cout << std::ssize(results) - failed - stopped << " written, " << failed << " failed"
            << (stopped > 0 ? ", " + std::to_string(stopped) + " stopped\n" : "\n");
  return failed > 0 ? kSomethingFailed : 0;
}

int evaluate(const EvaluateOptions& options) {
  BatchCallbacks callbacks;
  callbacks.on_result = [](const CaseResult& result) {
    for (const std::string& warning : result.warnings) print_warning(warning);
    if (!result.error.empty()) print_error(result.error);
  };
  const Evaluation evaluation = evaluate_masks(options, stopping_on_signals(callbacks));
  end_if_signalled();
  if (!evaluation.cases.empty()) print_evaluation(evaluation);
  std::ranges::for_each(evaluation.warnings, print_warning);
  const int64_t failed = failures(evaluation.results);
  std::cout << evaluation.cases.size() << " compared, " << failed << " failed"
            << (evaluation.summary.empty() ? "" : "; wrote " + evaluation.summary.string());
  for (const fs::path& table : evaluation.tables) std::cout << ", " << table.string();
  std::cout << '\n';
  return failed > 0 ? kSomethingFailed : 0;
}

int describe(const DescribeOptions& options) {
  ProgressPrinter printer(/*show_progress=*/false, /*verbose=*/false);
  const Description description = describe_masks(options, stopping_on_signals(printer.callbacks()));
  end_if_signalled();
  std::ranges::for_each(description.warnings, print_warning);
  const int64_t failed = failures(description.results);
  std::cout << std::ssize(description.results) - failed << " described, " << failed << " failed";
  if (!description.cohort_table.empty())
    std::cout << "; wrote " << description.cohort_table.string();
  if (!description.review_page.empty()) std::cout << ", " << description.review_page.string();
  std::cout << '\n';
  return failed > 0 ? kSomethingFailed : 0;
}

template <class Path>
CLI::Option* add_path(CLI::App& app, const std::string& name, Path& path, const std::string& help) {
  return app.add_option(name, path, help)->type_name("PATH");
}

void add_overwrite(CLI::App& app, bool& overwrite) {
  app.add_flag("--overwrite", overwrite, "Replace files that were edited or are not tileseg's");
}

void add_workers(CLI::App& app, int& workers) {
  app.add_option("--np", workers, "How many cases run at once (default: the cores, up to 8)")
      ->check(CLI::Range(1, 4096).description(""));
}

/// Adds the flags for dataset.json and plans.json under these names, and -m for both together.
template <class Options>
void add_descriptions(CLI::App& command, Options& options,
                      const char* dataset_flag = "--dataset_json",
                      const char* plans_flag = "--plans_json") {
  auto* dataset = add_path(command, dataset_flag, options.dataset_json,
                           "The masks' dataset.json (default: beside them, if there)");
  auto* plans = add_path(command, plans_flag, options.plans_json,
                         "The masks' plans.json (default: beside them, if there)");
  command
      .add_option_function<fs::path>(
          "-m",
          [&options](const fs::path& model) {
            const fs::path folder = locate_model_folder(model);
            options.dataset_json = folder / "dataset.json";
            options.plans_json = folder / "plans.json";
          },
          "Take dataset.json and plans.json from this model's folder or zip")
      ->type_name("PATH")
      ->excludes(dataset, plans);
}

void add_ignore_geometry(CLI::App& command, bool& ignore_geometry) {
  command.add_flag("--ignore_geometry", ignore_geometry,
                   "Pair voxels as stored, wherever the headers place them");
}

void add_postprocess(CLI::App& app, std::function<int()>& action) {
  const auto options = std::make_shared<PostprocessOptions>();
  CLI::App& command =
      *app.add_subcommand("postprocess", "Keep only the largest piece of some labels");
  add_path(command, "-i", options->input, "A folder of masks, or one mask")->required();
  add_path(command, "-o", options->output, "The folder for the results, or one file")->required();
  auto* file =
      add_path(command, "--pp_pkl_file", options->steps, "Apply nnU-Net's postprocessing.pkl");
  auto* largest =
      command.add_flag("--keep_largest", "Keep the largest piece of each label or region")
          ->excludes(file);
  add_descriptions(command, *options);
  add_overwrite(command, options->overwrite);
  add_workers(command, options->workers);
  command.footer("Example: tileseg postprocess -i masks -o clean -pp_pkl_file postprocessing.pkl");
  command.callback([options, largest, &action] {
    if (options->steps.empty() && !largest->as<bool>()) {
      throw CLI::RequiredError("--pp_pkl_file or --keep_largest");
    }
    action = [options] { return write_cases(std::bind_front(postprocess_masks, *options)); };
  });
}

void add_ensemble(CLI::App& app, std::function<int()>& action) {
  const auto options = std::make_shared<EnsembleOptions>();
  CLI::App& command = *app.add_subcommand("ensemble", "Average saved probabilities into masks");
  add_path(command, "-i", options->inputs,
           "Folders written with --save_probabilities or --probability_store")
      ->required();
  add_path(command, "-o", options->output, "The folder for the results")->required();
  command
      .add_option("--format", options->format,
                  "The masks' format (default: as in the first folder)")
      ->type_name("ENDING");
  command.add_flag("--save_npz", options->save_probabilities, "Write the mean probabilities too");
  add_path(command, "--dataset_json", options->dataset_json,
           "The models' dataset.json (default: in the first folder)");
  add_overwrite(command, options->overwrite);
  add_workers(command, options->workers);
  command.footer("Example: tileseg ensemble -i results_2d results_3d -o results");
  command.callback([options, &action] {
    action = [options] { return write_cases(std::bind_front(ensemble_folders, *options)); };
  });
}

void add_evaluate(CLI::App& app, std::function<int()>& action) {
  const auto options = std::make_shared<EvaluateOptions>();
  CLI::App& command = *app.add_subcommand("evaluate", "Compare masks with references");
  command.add_option("REFERENCES", options->references, "A folder of reference masks, or one mask")
      ->required()
      ->type_name("");
  command
      .add_option("PREDICTIONS", options->predictions,
                  "A folder of predicted masks with the same names, or one mask")
      ->required()
      ->type_name("");
  add_path(command, "-o", options->output,
           "The file for the summary (default: summary.json among the predictions)");
  add_descriptions(command, *options, "--djfile", "--pfile");
  command
      .add_option("-l", options->labels,
                  "The labels to compare (default: the dataset's, or all that occur)")
      ->type_name("N");
  command
      .add_option("--il,--ignore_label", options->ignore_label,
                  "Leave out the voxels that have this label in a reference")
      ->type_name("N");
  command.add_flag("--chill", options->allow_missing, "Pass over references without a prediction");
  add_ignore_geometry(command, options->ignore_geometry);
  auto* surfaces = command.add_flag(
      "--surfaces", options->surfaces,
      "Add HD95, surface distance, surface Dice and volume error, and write them as CSV");
  command
      .add_option("--tolerance", options->tolerance, "The surface Dice's tolerance (default: 1)")
      ->type_name("MM")
      ->needs(surfaces);
  add_overwrite(command, options->overwrite);
  add_workers(command, options->workers);
  command.footer("Example: tileseg evaluate labelsTs results");
  command.callback([options, &action] { action = [options] { return evaluate(*options); }; });
}

/// Adds what `describe` and `review` have in common.
CLI::App& add_study_command(CLI::App& app, const char* name, const char* help,
                            DescribeOptions& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MASKS", options.masks, "A folder of masks")->required()->type_name("");
  command
      .add_option_function<std::vector<fs::path>>(
          "-i",
          [&options](const std::vector<fs::path>& paths) {
            options.scans = paths.front();
            options.further_channels.assign(paths.begin() + 1, paths.end());
          },
          "The scans, as for predict (default: those that its runs recorded)")
      ->type_name("PATH");
  command.add_option("--series", options.series, "Each channel's DICOM series, as for predict")
      ->type_name("WHICH");
  add_path(command, "-o", options.output, "The folder to write to (default: that of the masks)");
  add_descriptions(command, options);
  add_ignore_geometry(command, options.ignore_geometry);
  add_overwrite(command, options.overwrite);
  add_workers(command, options.workers);
  return command;
}

void add_describe(CLI::App& app, std::function<int()>& action) {
  const auto options = std::make_shared<DescribeOptions>();
  CLI::App& command = add_study_command(
      app, "describe", "Write previews, statistics and a cohort's table for any masks", *options);
  command.get_option("MASKS")->description("A folder of masks, or one mask");
  auto* preview = command.add_flag("--preview", "Write the pictures (default: both kinds)");
  auto* statistics = command.add_flag("--statistics", "Write the tables (default: both kinds)");
  command.footer("Example: tileseg describe labelsTr -i imagesTr -o study --statistics");
  command.callback([options, preview, statistics, &action] {
    options->preview = preview->as<bool>() || !statistics->as<bool>();
    options->statistics = statistics->as<bool>() || !preview->as<bool>();
    action = [options] { return describe(*options); };
  });
}

void add_review(CLI::App& app, std::function<int()>& action) {
  const auto options = std::make_shared<DescribeOptions>(DescribeOptions{.review_page = true});
  add_study_command(app, "review", "Write a page that shows the most doubtful masks first",
                    *options)
      .footer("Example: tileseg review results")
      ->callback([options, &action] { action = [options] { return describe(*options); }; });
}

}  // namespace

void add_result_commands(CLI::App& app, std::function<int()>& action) {
  add_ensemble(app, action);
  add_postprocess(app, action);
  add_evaluate(app, action);
  add_describe(app, action);
  add_review(app, action);
}

}  // namespace tileseg::cli
