#include "tileseg/model_folder.h"

#include <algorithm>
#include <utility>

#include "dataset.h"
#include "fold_weights.h"
#include "results_folder.h"
#include "text.h"
#include "trainers.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

std::vector<Checkpoint> open_checkpoints(const fs::path& folder,
                                         const std::vector<std::string>& folds,
                                         const std::string& file_name) {
  std::vector<Checkpoint> checkpoints;
  for (const std::string& fold : folds) {
    const Checkpoint& checkpoint = checkpoints.emplace_back(folder / ("fold_" + fold) / file_name);
    const Checkpoint& first = checkpoints.front();
    if (checkpoint.configuration() != first.configuration()) {
      checkpoint.fail("it was trained as '" + checkpoint.configuration() + "', but fold " +
                      folds.front() + " as '" + first.configuration() + "'");
    }
  }
  return checkpoints;
}

std::vector<int> mirror_axes(const Checkpoint& checkpoint, size_t dimensions) {
  std::vector<int> axes;
  for (const int axis : checkpoint.mirror_axes()) {
    if (axis < 0 || std::cmp_greater_equal(axis, dimensions)) {
      checkpoint.fail("it allows mirroring along axis " + std::to_string(axis) +
                      " of a patch with " + std::to_string(dimensions) + " axes");
    }
    axes.push_back(axis + static_cast<int>(3 - dimensions));
  }
  return axes;
}

std::vector<std::string> warnings_about(const Checkpoint& checkpoint, const Field& network_name,
                                        const Dataset& dataset) {
  std::vector<std::string> warnings;
  if (!is_stock_trainer(checkpoint.trainer())) {
    warnings.push_back("the trainer '" + checkpoint.trainer() +
                       "' is not one of nnU-Net's own; its code is not run, and the model runs as "
                       "plans.json describes");
  }
  const std::string network = network_name.text();
  if (network != network_name.class_name() &&
      !network.starts_with("dynamic_network_architectures.")) {
    warnings.push_back("the network '" + network +
                       "' is not nnU-Net's own; its code is not run, and the built-in " +
                       network_name.class_name() + " takes its place");
  }
  if (dataset.region_labels.empty() &&
      dataset.foreground_labels.back() != dataset.foreground_labels.size()) {
    warnings.emplace_back(
        "the labels in dataset.json are not consecutive; as in nnU-Net, results hold each class's "
        "position among them, not its value");
  }
  return warnings;
}

}  // namespace

ModelFolder load_model_folder(const fs::path& folder, const LoadOptions& options) {
  require_model_folder(folder);
  const std::string plans_text = read_json_text(folder / "plans.json");
  const std::string dataset_text = read_json_text(folder / "dataset.json");
  const Field plans = Field::parse(plans_text, folder / "plans.json");
  const Dataset dataset = parse_dataset(Field::parse(dataset_text, folder / "dataset.json"));
  const ImageReader reader = parse_image_reader(plans);

  const std::vector<std::string> folds = choose_folds(folder, options);
  const std::vector<Checkpoint> checkpoints = open_checkpoints(folder, folds, options.checkpoint);
  const Checkpoint& first = checkpoints.front();
  const Configuration configuration(plans, first.configuration());

  Architecture architecture = parse_architecture(configuration);
  adopt_running_statistics(first, architecture);
  Pipeline pipeline = configuration.pipeline(dataset.channel_names.size());
  pipeline.mirror_axes = mirror_axes(first, architecture.dimensions);
  pipeline.region_labels = dataset.region_labels;
  const auto previous_stage = configuration.find("previous_stage");
  if (previous_stage) pipeline.previous_stage_labels = dataset.foreground_labels;

  const Blueprint blueprint = build_unet(
      architecture, std::ssize(pipeline.channels) + std::ssize(pipeline.previous_stage_labels),
      dataset.output_channels());
  std::vector<FoldWeights> weights;
  weights.reserve(checkpoints.size());
  for (const Checkpoint& checkpoint : checkpoints)
    weights.push_back(load_fold(checkpoint, blueprint));

  const auto assemble = [&] {
    try {
      return Model(std::move(pipeline), blueprint.network, std::move(weights));
    } catch (const ModelError& error) {
      throw ModelError((folder / "plans.json").string() + ": " + error.what());
    }
  };
  return {.model = assemble(),
          .reader = reader,
          .file_ending = dataset.file_ending,
          .configuration = first.configuration(),
          .trainer = first.trainer(),
          .folds = folds,
          .previous_stage = previous_stage ? previous_stage->text() : "",
          .plans_json = plans_text,
          .dataset_json = dataset_text,
          .warnings = warnings_about(first, network_class(configuration), dataset)};
}

}  // namespace tileseg
