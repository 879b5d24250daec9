#include "arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "argparse_flags.h"
#include "result_commands.h"
#include "status_command.h"
#include "table_flags.h"
#include "tasks_command.h"
#include "tileseg/cohort.h"
#include "totalsegmentator_command.h"

namespace tileseg::cli {
namespace {

/// An unset shell variable gives an empty argument, which would silently stand for the default.
void refuse_empty(const std::vector<std::string>& arguments) {
  const auto empty = std::ranges::find(arguments, "");
  if (empty == arguments.end()) return;
  throw OptionError("the argument after " + (empty == arguments.begin() ? "tileseg" : empty[-1]) +
                    " is empty");
}

/// CLI11 would read `-part_id 010` as octal.
void read_integers_as_decimal(CLI::App& app) {
  const auto without_leading_zeros = [](std::string text) {
    while (text.size() > 1 && text[0] == '0') text.erase(0, 1);
    return text;
  };
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option : command->get_options()) {
      if (option->get_type_name().starts_with("INT")) option->transform(without_leading_zeros);
    }
  }
}

constexpr std::string_view kTryPasses = "try-passes";

/// A trial writes no results, so of a batch's options it takes only those for reading scans.
template <class Option>
bool takes(const CLI::App& app, const Option& option) {
  constexpr std::array kForReading{"reorient", "any_modality", "series", "resample_channels",
                                   "memory_limit"};
  if (app.get_name() != kTryPasses) return true;
  return std::is_same_v<Option, BatchOption> ? std::ranges::count(kForReading, option.name) > 0
                                             : option.name != "passes";
}

/// Adds the library's options that the help lists under `group`, and makes that the group of the
/// options that follow.
void add_group(CLI::App& app, PredictCommand& command, const std::string& group) {
  const auto belongs = [&](const auto& option) {
    return option.group == group && takes(app, option);
  };
  add_table(app, load_option_table(), command.task.load, belongs);
  add_table(app, predictor_option_table(), command.predictor, belongs);
  add_table(app, batch_option_table(), command.batch, belongs);
  app.option_defaults()->group(group);
}

void add_input_option(CLI::App& app, BatchOptions& batch) {
  app.option_defaults()->group("Files");
  app.add_option_function<std::vector<std::filesystem::path>>(
         "-i",
         [&batch](const auto& paths) {
           batch.input = paths.front();
           batch.further_channels.assign(paths.begin() + 1, paths.end());
         },
         "The scans: one scan or its channels, a folder of scans, or a manifest (cases.csv)")
      ->required()
      ->type_name("PATH");
}

void add_file_options(CLI::App& app, PredictCommand& command) {
  add_input_option(app, command.batch);
  app.add_option("-o", command.batch.output, "The folder for the results, or the file for one mask")
      ->required()
      ->type_name("PATH");
  add_group(app, command, "Files");
  app.add_option_function<std::string>(
         "--shard", [&command](const std::string&) { command.slurm_task = true; },
         "With slurm, run this job array task's part of the cases or blocks, and resume it")
      ->check(CLI::IsMember({"slurm"}).description(""))
      ->type_name("NAME")
      ->excludes("--num_parts", "--part_id");
}

void add_model_options(CLI::App& app, PredictCommand& command) {
  app.option_defaults()->group("Model");
  ModelName& name = command.model_name;
  auto* folder =
      app.add_option("-m", command.model_folders,
                     "A model's or a dataset's folder or zip. Several models are averaged")
          ->type_name("PATH");
  auto* dataset = app.add_option("-d", name.dataset,
                                 "In place of -m, a dataset's name or number in $nnUNet_results");
  auto* configuration =
      app.add_option("-c", command.configurations,
                     "The dataset's configuration, such as 3d_fullres (default: nnU-Net's choice)");
  auto* plans = app.add_option("-p", name.plans, "The dataset's plans (default: nnUNetPlans)");
  auto* trainer =
      app.add_option("--tr", name.trainer, "The dataset's trainer (default: nnUNetTrainer)");
  folder->excludes(dataset, configuration, plans, trainer);
  plans->needs(configuration);
  trainer->needs(configuration);
  add_group(app, command, "Model");
  app.add_option("--previous_model", command.task.previous_model,
                 "A cascade's previous stage (default: the model beside it)")
      ->type_name("PATH");
  app.add_flag_callback(
      "--no_postprocessing", [&command] { command.task.postprocess = false; },
      "Leave out the postprocessing that nnU-Net chose for a dataset");
}

/// A task file names its own models and their settings.
void add_task_options(CLI::App& app, PredictCommand& command) {
  app.option_defaults()->group("Model");
  auto* task =
      app.add_option("--task", command.task_file,
                     "In place of -m, a task that `tileseg tasks` lists, or a task file")
          ->type_name("NAME|FILE")
          ->excludes("-m", "-d", "-c", "-p", "--tr", "-f", "--chk", "--network", "--trust_trainer",
                     "--previous_model", "--no_postprocessing", "--step_size");
  app.add_flag("--offline", command.offline, "Fail if the task's weights would need a download")
      ->needs(task);
}

void add_hardware_options(CLI::App& app, PredictCommand& command) {
  app.option_defaults()->group("Hardware");
  app.add_option("--device", command.devices,
                 "The devices: cpu, cuda, cuda:0,cuda:1 or cuda:all (default: the best one)")
      ->type_name("NAME");
  app.add_option("--threads", command.threads,
                 "How many threads compute (default: the cores available)")
      ->check(CLI::Range(1, 4096).description(""));
  add_group(app, command, "Hardware");
  app.add_flag_callback(
         "--not_on_device", [&command] { command.predictor.memory_policy = MemoryPolicy::kHost; },
         "Sum logits on the host, as --memory_policy host does")
      ->excludes("--memory_policy");
}

void add_message_options(CLI::App& app, PredictCommand& command) {
  app.option_defaults()->group("Messages");
  app.add_flag("--dry_run", command.dry_run, "Only print bounds on tiles, passes and memory");
  app.add_flag("--verbose", command.verbose, "Print each case's shapes, tiles and times");
  app.add_flag_callback(
      "--disable_progress_bar", [&command] { command.show_progress = false; },
      "Print only a line for each finished case");
}

CLI::App& add_try_passes(CLI::App& parent, TryPassesCommand& command) {
  CLI::App& app = *parent.add_subcommand(
      std::string(kTryPasses), "Show what each --passes saves and costs, on a few of your scans");
  PredictCommand& full = command.full_run;
  add_input_option(app, full.batch);
  app.add_option("--scans", command.scan_count, "How many of the scans to run (default: 3)")
      ->check(CLI::PositiveNumber.description(""));
  add_group(app, full, "Files");
  add_model_options(app, full);
  add_group(app, full, "Prediction");
  app.add_option("--passes", command.settings,
                 "The settings to try (default: auto and some numbers)")
      ->type_name("N|auto");
  add_task_options(app, full);
  add_hardware_options(app, full);
  app.footer("Example: tileseg try-passes -m MODEL -i scans");
  return app;
}

void require_model(const PredictCommand& command) {
  if (command.model_folders.empty() && command.model_name.dataset.empty() &&
      command.task_file.empty()) {
    throw OptionError("name the model with -m FOLDER or -d DATASET, or name a --task");
  }
}

}  // namespace

Command parse_command(std::vector<std::string> arguments) {
  if (!arguments.empty() && arguments.front() == "totalsegmentator") {
    refuse_empty(arguments);
    return parse_totalsegmentator({arguments.begin() + 1, arguments.end()});
  }
  CLI::App app("Runs trained nnU-Net v2 models from their unchanged folders.", "tileseg");
  app.set_version_flag("--version", "tileseg " TILESEG_VERSION);
  app.require_subcommand(0, 1);

  PredictCommand predict;
  CLI::App& predict_app = *app.add_subcommand("predict", "Segment scans");
  add_file_options(predict_app, predict);
  add_model_options(predict_app, predict);
  add_group(predict_app, predict, "Results");
  add_group(predict_app, predict, "Prediction");
  add_task_options(predict_app, predict);
  add_hardware_options(predict_app, predict);
  add_message_options(predict_app, predict);
  predict_app.get_option("--prev_stage_predictions")->excludes("--previous_model", "--task");
  predict_app.footer(
      "Examples:\n"
      "tileseg predict -m MODEL -i scan.nii.gz -o mask.nii.gz --preview\n"
      "tileseg predict -m 2D -m 3D -i scans -o masks --report run.json\n"
      "tileseg predict --task total_fast -i scans -o masks\n\n"
      "The exit status is 1 if any case failed, and 2 for a wrong call or an unusable model.");

  app.add_subcommand("totalsegmentator", "Segment a scan with TotalSegmentator's arguments");

  TryPassesCommand trial;
  const CLI::App& trial_app = add_try_passes(app, trial);

  InspectCommand inspect;
  CLI::App& inspect_app =
      *app.add_subcommand("inspect", "Describe a model or a scan, or list DICOM series");
  inspect_app.add_option("PATH", inspect.path, "A model, a plans.json, a scan, or DICOM studies")
      ->required()
      ->type_name("");
  add_table(inspect_app, load_option_table(), inspect.load,
            [](const LoadOption& option) { return option.name != "networks"; });

  const CLI::App& doctor_app =
      *app.add_subcommand("doctor", "Show the build and the devices, and test each backend");

  ResultCommand result;
  add_result_commands(app, result.action);
  add_status_command(app, result.action);
  add_tasks_command(app, result.action);

  DemoCommand demo;
  CLI::App& demo_app = *app.add_subcommand("demo", "Segment a bundled scan with a bundled model");
  demo_app.add_option("FOLDER", demo.output, "The folder for the results (default: tileseg-demo)")
      ->type_name("");

  read_integers_as_decimal(app);
  arguments = spell_out_flags(app, arguments);
  refuse_empty(arguments);
  for (std::string& argument : arguments) {
    if (argument.ends_with(".zarr/"))
      argument.pop_back();  // A shell completes a store as a folder.
  }
  std::ranges::reverse(arguments);  // the order in which CLI11 takes a vector
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return PrintCommand{with_single_dashes(app.help(), " ")};
  } catch (const CLI::CallForVersion& version) {
    return PrintCommand{std::string(version.what()) + '\n'};
  } catch (const CLI::ParseError& error) {
    throw OptionError(with_single_dashes(error.what(), "") + " (see --help)");
  }
  if (result.action) return result;
  if (inspect_app.parsed()) return inspect;
  if (demo_app.parsed()) return demo;
  if (doctor_app.parsed()) return DoctorCommand();
  if (trial_app.parsed()) {
    require_model(trial.full_run);
    return trial;
  }
  if (!predict_app.parsed()) throw OptionError("name a command, such as predict (see --help)");
  require_model(predict);
  predict.task.has_previous_labels = !predict.batch.previous_stage.empty();
  if (predict.slurm_task) predict.batch = as_slurm_task(predict.batch);
  return predict;
}

}  // namespace tileseg::cli
