#include "arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <map>

#include "result_commands.h"
#include "status_command.h"
#include "tileseg/cohort.h"

namespace tileseg::cli {
namespace {

// nnU-Net spells these long options with one dash. CLI11 cannot tell such names from the short
// options that they start with, so it is given them with two.
constexpr std::array kSingleDashNames{
    "tr",          "chk",        "step_size",    "device",  "prev_stage_predictions",
    "npp",         "nps",        "num_parts",    "part_id", "np",
    "pp_pkl_file", "plans_json", "dataset_json", "djfile",  "pfile"};

void double_the_dash(std::string& argument) {
  const std::string name = argument.substr(0, argument.find('='));
  if (name == "--c") argument = "--continue_prediction";
  if (name.starts_with('-') && std::ranges::count(kSingleDashNames, name.substr(1)) > 0) {
    argument.insert(0, "-");
  }
}

/// For help and errors. `filler` takes the dropped dash's place, to keep columns aligned.
std::string with_single_dashes(std::string text, const std::string& filler) {
  for (size_t at = text.find("--"); at != std::string::npos; at = text.find("--", at + 2)) {
    const size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + 2);
    if (std::ranges::count(kSingleDashNames, text.substr(at + 2, end - at - 2)) > 0)
      text.replace(at, 1, filler);
  }
  return text;
}

/// An unset shell variable gives one, and would silently stand for the option's default.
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

/// An amount of memory with its unit. Single letters are powers of two, as for Slurm and Docker.
void add_size(CLI::App& app, const std::string& name, int64_t& target, const std::string& help) {
  const std::map<std::string, double> units{{"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12},
                                            {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                                            {"M", 0x1p20},   {"G", 0x1p30},   {"T", 0x1p40}};
  app.add_option_function<double>(
         name, [&target](double bytes) { target = static_cast<int64_t>(bytes); }, help)
      ->transform(CLI::AsNumberWithUnit(units, CLI::AsNumberWithUnit::UNIT_REQUIRED |
                                                   CLI::AsNumberWithUnit::CASE_INSENSITIVE)
                      .description(""))
      ->check(CLI::Range(1e6, 1e18).description(""))
      ->type_name("SIZE");
}

/// An option whose value is one of some words.
template <class T>
CLI::Option* add_choice(CLI::App& app, const std::string& name, T& target,
                        const std::vector<std::pair<std::string, T>>& choices,
                        const std::string& help) {
  const std::map<std::string, T> values(choices.begin(), choices.end());
  return app
      .add_option_function<std::string>(
          name, [&target, values](const std::string& word) { target = values.at(word); }, help)
      ->check(CLI::IsMember(choices).description(""))
      ->type_name("NAME");
}

void add_checkpoint_options(CLI::App& app, LoadOptions& load) {
  app.add_option("-f", load.folds, "Folds: numbers, or all (default: 0 to 4, if there)")
      ->type_name("FOLD");
  app.add_option("--chk", load.checkpoint, "The checkpoint in each fold (checkpoint_final.pth)")
      ->type_name("FILE");
  app.add_flag("--trust_trainer", load.trust_trainer,
               "Vouch that an unknown trainer left the network as planned");
}

void add_file_options(CLI::App& app, PredictCommand& command) {
  BatchOptions& batch = command.batch;
  app.option_defaults()->group("Files");
  app.add_option_function<std::vector<std::filesystem::path>>(
         "-i",
         [&batch](const auto& paths) {
           batch.input = paths.front();
           batch.further_channels.assign(paths.begin() + 1, paths.end());
         },
         "A scan or its channels, a folder of scans, or cases.csv")
      ->required()
      ->type_name("PATH");
  app.add_option("-o", batch.output, "The folder for the results, or one image file")
      ->required()
      ->type_name("PATH");
  app.add_option("--prev_stage_predictions", batch.previous_stage,
                 "For a cascade: the results of its previous stage")
      ->type_name("PATH");
  app.add_option("--reorient", batch.reorient,
                 "The training files' axes: such as RAS, one of the files, or none")
      ->type_name("CODE");
  app.add_flag("--any_modality", batch.any_modality,
               "Run DICOM of another modality than the model's");
  app.add_flag("--continue_prediction", batch.continue_prediction,
               "Skip cases whose results exist and match this run");
  app.add_flag("--overwrite", batch.overwrite,
               "Replace files that were edited or are not tileseg's");
  auto* parts =
      app.add_option("--num_parts", batch.parts, "Split the cases between this many runs");
  auto* part = app.add_option("--part_id", batch.part, "Which of those runs this is, from 0");
  add_choice(app, "--shard", command.slurm_task, {{"slurm", true}},
             "slurm: take both from the job array, and resume")
      ->excludes(parts, part);
}

void add_result_options(CLI::App& app, BatchOptions& batch) {
  app.option_defaults()->group("Results");
  app.add_option("--postprocessing", batch.postprocessing, "Apply nnU-Net's postprocessing.pkl")
      ->type_name("FILE");
  app.add_flag("--keep_largest", batch.keep_largest, "Keep each label's largest piece");
  app.add_flag("--preview", batch.preview, "Also write a PNG picture");
  app.add_flag("--statistics", batch.statistics, "Also write volumes and intensities as CSV");
  app.add_flag("--save_uncertainty", batch.save_uncertainty,
               "Also write entropy and the folds' disagreement");
  app.add_option("--probability_maps", batch.probability_maps,
                 "Also write these labels' probabilities as images")
      ->type_name("NAME");
  app.add_flag("--save_probabilities", batch.save_probabilities,
               "Also write nnU-Net's .npz and .pkl files");
  app.add_option("--report", batch.report, "Record the run as JSON, in a file or in a FOLDER/")
      ->type_name("FILE");
}

void add_model_options(CLI::App& app, PredictCommand& command) {
  app.option_defaults()->group("Model (-m, or -d and -c under $nnUNet_results)");
  ModelName& name = command.model_name;
  auto* folder =
      app.add_option("-m", command.model_folders, "A model's folder or zip; several are averaged")
          ->type_name("PATH");
  auto* dataset = app.add_option("-d", name.dataset, "The dataset's name or number");
  auto* configuration =
      app.add_option("-c", command.configurations, "Such as 3d_fullres; several are averaged");
  folder->excludes(dataset, configuration,
                   app.add_option("-p", name.plans, "The plans (nnUNetPlans)"),
                   app.add_option("--tr", name.trainer, "The trainer (nnUNetTrainer)"));
  dataset->needs(configuration);
  add_checkpoint_options(app, command.load);
  app.add_option("--previous_model", command.previous_model,
                 "A cascade's first stage (default: the one beside it)")
      ->type_name("PATH")
      ->excludes("--prev_stage_predictions");
  app.add_option("--network", command.load.networks, "Exported networks to run, one for each fold")
      ->type_name("FILE");
}

void add_compute_options(CLI::App& app, PredictCommand& command) {
  PredictorOptions& options = command.predictor;
  app.option_defaults()->group("Prediction");
  app.add_option("--step_size", options.step_size,
                 "The step between tiles, as a share of the patch (0.5)");
  app.add_flag_callback(
      "--disable_tta", [&options] { options.mirror = false; },
      "Do not mirror: up to 8 times faster, slightly less accurate");

  app.option_defaults()->group("Hardware");
  app.add_option("--device", command.devices, "cpu, cuda, cuda:0,cuda:1 or cuda:all (the best one)")
      ->type_name("NAME");
  add_choice(app, "--precision", options.precision,
             {{"auto", Precision::kAuto}, {"fp16", Precision::kFp16}, {"fp32", Precision::kFp32}},
             "auto (fp16 on a GPU), fp16 or fp32");
  add_choice(app, "--backend", options.backend,
             {{"auto", Backend::kAuto}, {"tuned", Backend::kTuned}, {"aten", Backend::kAten}},
             "auto, tuned, or aten (plain LibTorch, the reference)");
  add_choice(app, "--instruction_set", options.instruction_set,
             {{"auto", InstructionSet::kAuto},
              {"avx512", InstructionSet::kAvx512},
              {"avx2", InstructionSet::kAvx2},
              {"portable", InstructionSet::kPortable}},
             "For the tuned kernels: auto, avx512, avx2 or portable");
  auto* policy = add_choice(app, "--memory_policy", options.memory_policy,
                            {{"auto", MemoryPolicy::kAuto},
                             {"device", MemoryPolicy::kDevice},
                             {"host", MemoryPolicy::kHost}},
                            "Where logits are summed: auto, device or host");
  app.add_flag_callback(
         "--not_on_device", [&options] { options.memory_policy = MemoryPolicy::kHost; },
         "The same as --memory_policy host")
      ->excludes(policy);
  app.add_option("--threads", command.threads,
                 "Threads that compute (default: the cores available)")
      ->check(CLI::Range(1, 4096).description(""));
  add_size(app, "--memory_limit", command.batch.memory_limit,
           "Such as 2.5GB (default: all there is)");
  add_size(app, "--device_memory_limit", options.device_memory_limit, "The same for each GPU");
  app.add_option("--npp", command.batch.readers, "Cases read ahead of the network (1)")
      ->envname("nnUNet_npp");
  app.add_option("--nps", command.batch.writers, "Cases written behind it (1)")
      ->envname("nnUNet_nps");

  app.option_defaults()->group("Messages");
  app.add_flag("--dry_run", command.dry_run, "Only print bounds on tiles, passes and memory");
  app.add_flag("--verbose", command.verbose, "Print each case's shapes, tiles and times");
  app.add_flag_callback(
      "--disable_progress_bar", [&command] { command.show_progress = false; },
      "Print only a line for each finished case");
}

}  // namespace

Command parse_command(std::vector<std::string> arguments) {
  CLI::App app("Runs trained nnU-Net v2 models from their unchanged folders.", "tileseg");
  app.set_version_flag("--version", "tileseg " TILESEG_VERSION);
  app.require_subcommand(0, 1);

  PredictCommand predict;
  CLI::App& predict_app = *app.add_subcommand("predict", "Segment scans");
  add_file_options(predict_app, predict);
  add_model_options(predict_app, predict);
  add_result_options(predict_app, predict.batch);
  add_compute_options(predict_app, predict);
  predict_app.footer(
      "Examples:\n"
      "tileseg predict -m MODEL -i scan.nii.gz -o mask.nii.gz --preview\n"
      "tileseg predict -m 2D -m 3D -i scans -o masks --report run.json\n\n"
      "Exit status: 0; 1 if any case failed; 2 for a wrong call or an unusable model.");

  InspectCommand inspect;
  CLI::App& inspect_app =
      *app.add_subcommand("inspect", "Describe a model, a plans.json or a scan");
  inspect_app.add_option("PATH", inspect.path, "The folder or file")->required()->type_name("");
  add_checkpoint_options(inspect_app, inspect.load);

  const CLI::App& doctor_app =
      *app.add_subcommand("doctor", "Show the build and the devices, and test each backend");

  ResultCommand result;
  add_result_commands(app, result.action);
  add_status_command(app, result.action);

  DemoCommand demo;
  CLI::App& demo_app = *app.add_subcommand("demo", "Segment a bundled scan with a bundled model");
  demo_app.add_option("FOLDER", demo.output, "For the results (tileseg-demo)")->type_name("");

  read_integers_as_decimal(app);
  refuse_empty(arguments);
  std::ranges::for_each(arguments, double_the_dash);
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
  if (!predict_app.parsed()) throw OptionError("name a command, such as predict (see --help)");
  if (predict.model_folders.empty() && predict.model_name.dataset.empty()) {
    throw OptionError("name the model with -m FOLDER, or with -d DATASET and -c CONFIGURATION");
  }
  if (predict.slurm_task) predict.batch = as_slurm_task(predict.batch);
  return predict;
}

}  // namespace tileseg::cli
