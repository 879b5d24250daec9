#include <algorithm>

#include "dataset.h"
#include "fuzz/targets.h"
#include "unet_builder.h"

namespace tileseg {
namespace {

void check_configuration(const Configuration& configuration, const Dataset& dataset) {
  const Pipeline pipeline = configuration.pipeline(dataset.channel_names.size());
  require_that(pipeline.channels.size() == dataset.channel_names.size(),
               "every channel is normalised");
  require_that(std::ranges::is_permutation(pipeline.transpose, std::array{0, 1, 2}),
               "the transpose holds each axis once");
  require_that(std::ranges::min(pipeline.spacing) > 0, "spacings are positive");

  const Blueprint blueprint = build_unet(parse_architecture(configuration),
                                         std::ssize(pipeline.channels), dataset.output_channels());
  const ValueShape logits = infer_shapes(blueprint.network).back();
  require_that(
      logits.channels == dataset.output_channels() && logits.shape == configuration.patch(),
      "the network gives a logit for each class and voxel");
  for (const WeightModule& module : blueprint.modules) {
    require_that(module.layer.value_or(0) < blueprint.network.layers.size(),
                 "weights belong to a layer");
  }
}

}  // namespace

bool fuzz_plans(std::string_view bytes) {
  constexpr size_t kMostConfigurations = 3;
  const size_t split = std::min(bytes.find('\0'), bytes.size());
  const std::string dataset_text(bytes.substr(std::min(split + 1, bytes.size())));
  bool builds = false;
  is_accepted<ModelError>([&] {
    const Dataset dataset = parse_dataset(Field::parse(dataset_text, "dataset.json"));
    const Field plans = Field::parse(std::string(bytes.substr(0, split)), "plans.json");
    parse_image_reader(plans);
    std::vector<std::string> names = plans["configurations"].keys();
    names.resize(std::min(names.size(), kMostConfigurations));
    for (const std::string& name : names) {
      builds = is_accepted<ModelError>([&] { check_configuration({plans, name}, dataset); });
    }
  });
  return builds;
}

}  // namespace tileseg
