#include "tileseg/inspect.h"

#include <functional>

#include "dataset.h"
#include "results_folder.h"
#include "text.h"
#include "tileseg/model_choice.h"
#include "unet_builder.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// Runs a step of the description; a refusal becomes a fact. Returns whether there was none.
bool attempt(InspectionSection& section, const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const ModelError& error) {
    section.facts.emplace_back("cannot run", error.what());
    return false;
  }
}

std::string numbers(const Field& list, const std::string& separator) {
  std::vector<double> values;
  for (const Field& item : list.items()) values.push_back(item.number());
  return join(values, separator);
}

void describe_network(const Configuration& configuration, InspectionSection& section) {
  section.facts.emplace_back("network", network_class(configuration).class_name());
  const Architecture architecture = parse_architecture(configuration);
  std::vector<int64_t> features;
  features.reserve(architecture.stages.size());
  for (const Stage& stage : architecture.stages) features.push_back(stage.features);
  section.facts.emplace_back("features", join(features));
  infer_shapes(build_unet(architecture, 1, 1).network);
}

void describe_pipeline(const Configuration& configuration, InspectionSection& section) {
  section.facts.emplace_back("patch", numbers(configuration["patch_size"], " x "));
  section.facts.emplace_back("spacing", numbers(configuration["spacing"], " x "));
  std::vector<std::string> schemes;
  for (const Field& scheme : configuration["normalization_schemes"].items()) {
    schemes.push_back(scheme.text());
  }
  section.facts.emplace_back("normalisation", join(schemes));
  section.facts.emplace_back("resampling", configuration["resampling_fn_data"].text());
  if (const auto previous = configuration.find("previous_stage")) {
    section.facts.emplace_back("previous stage", previous->text());
  }
  configuration.pipeline(schemes.size());
}

InspectionSection describe_configuration(const Field& plans, const std::string& name,
                                         bool has_reader) {
  InspectionSection section{"Configuration " + name, {}};
  attempt(section, [&] {
    const Configuration configuration(plans, name);
    const bool network = attempt(section, [&] { describe_network(configuration, section); });
    const bool pipeline = attempt(section, [&] { describe_pipeline(configuration, section); });
    section.facts.emplace_back("built in", network && pipeline && has_reader ? "yes" : "no");
  });
  return section;
}

InspectionSection describe_dataset(const ModelFiles& files, const fs::path& file) {
  InspectionSection section{"Dataset", {}};
  attempt(section, [&] {
    const Dataset dataset = parse_dataset(Field::parse(files.read_json(file), file));
    section.facts = {{"channels", join(dataset.channel_names)},
                     {"labels", join(dataset.label_names)},
                     {"outputs", std::to_string(dataset.output_channels()) +
                                     (dataset.region_labels.empty() ? " classes" : " regions")},
                     {"file ending", dataset.file_ending}};
  });
  return section;
}

InspectionSection describe_training(const ModelFolder& folder) {
  const size_t mirrors = size_t{1} << folder.model.pipeline().mirror_axes.size();
  InspectionSection section{kTrainedModelTitle,
                            {{"folder", folder.path},
                             {"configuration", folder.configuration},
                             {"trainer", folder.trainer},
                             {"folds", join(folder.folds)},
                             {"mirrored copies", std::to_string(mirrors)}}};
  if (folder.networks.empty()) {
    int64_t parameters = 0;
    for (const LayerWeights& layer : folder.model.folds().front()) {
      parameters += layer.weight.size() + layer.bias.size();
    }
    section.facts.emplace_back("weights a fold", std::to_string(parameters));
  }
  for (const fs::path& file : folder.networks) section.facts.emplace_back("exported", file);
  for (const std::string& warning : folder.warnings) section.facts.emplace_back("warning", warning);
  return section;
}

Inspection inspect_one(const fs::path& path, const LoadOptions& options) {
  const ModelFiles files(path);
  const bool plans_only = files.is_file(path) && path.extension() != ".pth";
  if (plans_only) refuse_version_1(files, path);
  const fs::path file =
      plans_only ? path : locate_model(files, path, options).folder / "plans.json";
  const Field plans = Field::parse(files.read_json(file), file);
  std::vector<std::string> configurations = plans["configurations"].keys();

  InspectionSection general{"Plans", {}};
  const bool has_reader = attempt(general, [&] {
    for (const auto& [label, key] : {std::pair{"dataset", "dataset_name"},
                                     {"name", "plans_name"},
                                     {"reader", "image_reader_writer"}}) {
      if (const auto field = plans.find(key)) general.facts.emplace_back(label, field->text());
    }
    general.facts.emplace_back("transpose", numbers(plans["transpose_forward"], ", "));
    parse_image_reader(plans);
  });
  Inspection inspection{{general}, {}};
  if (const fs::path dataset = file.parent_path() / "dataset.json"; files.is_file(dataset)) {
    inspection.sections.push_back(describe_dataset(files, dataset));
  }
  if (!plans_only && !existing_folds(files, file.parent_path()).empty()) {
    try {
      const ModelFolder& folder = inspection.model.emplace(load_model_folder(path, options));
      inspection.sections.push_back(describe_training(folder));
      configurations = {folder.configuration};
    } catch (const ModelError& error) {
      inspection.load_error = error.what();
    }
  }
  for (const std::string& name : configurations) {
    inspection.sections.push_back(describe_configuration(plans, name, has_reader));
  }
  return inspection;
}

InspectionSection describe_choice(const ModelChoice& choice) {
  InspectionSection section{"Chosen by nnU-Net", {{"file", choice.file}}};
  if (!choice.is_substitute) {
    for (const fs::path& model : choice.models) section.facts.emplace_back("model", model);
  }
  if (!choice.folds.empty()) section.facts.emplace_back("folds", join(choice.folds));
  if (!choice.postprocessing.empty())
    section.facts.emplace_back("postprocessing", choice.postprocessing);
  for (const std::string& warning : choice.warnings) section.facts.emplace_back("warning", warning);
  return section;
}

}  // namespace

Inspection inspect(const fs::path& path, const LoadOptions& options) {
  const std::optional<ModelChoice> choice = find_model_choice(path);
  if (!choice) return inspect_one(path, options);
  LoadOptions chosen = options;
  if (chosen.folds.empty()) chosen.folds = choice->folds;
  Inspection inspection = inspect_one(choice->models.front(), chosen);
  inspection.sections.insert(inspection.sections.begin(), describe_choice(*choice));
  for (const fs::path& model : std::span(choice->models).subspan(1)) {
    const Inspection other = inspect_one(model, chosen);
    inspection.sections.push_back(other.sections.back());
    if (inspection.load_error.empty()) inspection.load_error = other.load_error;
  }
  return inspection;
}

}  // namespace tileseg
