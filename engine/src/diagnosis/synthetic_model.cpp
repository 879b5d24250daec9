#include "diagnosis/synthetic_model.h"

#include <cmath>
#include <random>

namespace tileseg {
namespace {

constexpr Shape kOne{1, 1, 1};

Buffer<float> noise(int64_t count, float mean, float deviation, std::mt19937& engine) {
  std::normal_distribution<float> distribution(mean, deviation);
  Buffer<float> values(count);
  for (float& value : values) value = distribution(engine);
  return values;
}

FoldWeights random_fold(const Network& network, std::mt19937 engine) {
  const std::vector<ValueShape> values = infer_shapes(network);
  FoldWeights fold;
  for (const Layer& layer : network.layers) {
    const int64_t inputs = values[layer.inputs[0]].channels;
    const int64_t taps = voxel_count(layer.kernel);
    if (layer.output_channels > 0) {
      const int64_t fan_in = inputs * (layer.kind == LayerKind::kConvolution ? taps : 1);
      fold.push_back({noise(inputs * taps * layer.output_channels, 0,
                            std::sqrt(2 / static_cast<float>(fan_in)), engine),
                      noise(layer.output_channels, 0, 0.2F, engine)});
    } else if (layer.kind == LayerKind::kInstanceNorm || layer.kind == LayerKind::kScaleShift) {
      fold.push_back({noise(inputs, 1, 0.2F, engine), noise(inputs, 0, 0.2F, engine)});
    } else {
      fold.emplace_back();
    }
  }
  return fold;
}

}  // namespace

SyntheticUnet SyntheticUnet::standard(int64_t classes) {
  return {.classes = classes,
          .patch = {128, 128, 128},
          .stages = {{.features = 32, .stride = kOne}, {64}, {128}, {256}, {320}, {320}}};
}

Network make_network(const SyntheticUnet& unet) {
  Network network{unet.input_channels, unet.patch, {}};
  const auto add = [&](Layer layer) {
    network.layers.push_back(std::move(layer));
    return static_cast<ValueId>(network.layers.size());
  };
  const auto norm = [&](ValueId value) {
    return add({.kind = unet.batch_norm ? LayerKind::kScaleShift : LayerKind::kInstanceNorm,
                .inputs = {value},
                .epsilon = 1e-5F});
  };
  const auto relu = [&](ValueId value) {
    return add({.kind = LayerKind::kLeakyRelu, .inputs = {value}, .slope = 0.01F});
  };
  const auto convolve = [&](ValueId value, const SyntheticUnet::Stage& stage) {
    return add({LayerKind::kConvolution, {value}, stage.features, stage.kernel, stage.stride});
  };
  const auto unit = [&](ValueId value, const SyntheticUnet::Stage& stage) {
    value = convolve(value, stage);
    return unet.activation_first ? norm(relu(value)) : relu(norm(value));
  };

  std::vector<ValueId> skips;
  ValueId value = 0;
  for (const SyntheticUnet::Stage& stage : unet.stages) {
    const ValueId input = value;
    value = unit(value, stage);
    if (unet.residual && input != 0) {
      value = norm(convolve(value, {stage.features, stage.kernel, kOne}));
      const ValueId pooled =
          add({.kind = LayerKind::kAveragePool, .inputs = {input}, .stride = stage.stride});
      const ValueId skip = norm(convolve(pooled, {stage.features, kOne, kOne}));
      value = relu(add({.kind = LayerKind::kAdd, .inputs = {value, skip}}));
    } else {
      value = unit(value, {stage.features, stage.kernel, kOne});
    }
    skips.push_back(value);
  }
  for (size_t level = unet.stages.size() - 1; level-- > 0;) {
    const SyntheticUnet::Stage stage{unet.stages[level].features, unet.stages[level].kernel, kOne};
    const Shape& stride = unet.stages[level + 1].stride;
    value = add({LayerKind::kTransposedConvolution, {value}, stage.features, stride, stride});
    value = unit(unit(add({.kind = LayerKind::kConcat, .inputs = {value, skips[level]}}), stage),
                 stage);
  }
  convolve(value, {unet.classes, kOne, kOne});
  return network;
}

Model make_model(const SyntheticUnet& unet) {
  Pipeline pipeline = unet.pipeline;
  if (pipeline.channels.empty()) pipeline.channels.resize(unet.input_channels);
  const Network network = make_network(unet);
  std::vector<FoldWeights> folds;
  folds.reserve(unet.folds);
  for (int fold = 0; fold < unet.folds; ++fold)
    folds.push_back(random_fold(network, std::mt19937(fold)));
  return {pipeline, network, folds};
}

Image random_image(int64_t channels, const Shape& shape, unsigned seed) {
  std::mt19937 engine(seed);
  return {channels, shape, {1, 1, 1}, noise(channels * voxel_count(shape), 0, 1, engine)};
}

}  // namespace tileseg
