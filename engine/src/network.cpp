#include "tileseg/network.h"

#include <algorithm>
#include <string>
#include <utility>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

void require(bool holds, size_t layer, const std::string& problem) {
  if (!holds) throw ModelError("layer " + std::to_string(layer) + " of the network " + problem);
}

bool works_in_place(LayerKind kind) {
  return kind == LayerKind::kInstanceNorm || kind == LayerKind::kScaleShift ||
         kind == LayerKind::kLeakyRelu;
}

void check_wiring(const std::vector<Layer>& layers) {
  std::vector<int> readers(layers.size() + 1);
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    const bool binary = layer.kind == LayerKind::kAdd || layer.kind == LayerKind::kConcat;
    require(layer.inputs.size() == (binary ? 2U : 1U), i, "has the wrong number of inputs");
    for (const ValueId input : layer.inputs) {
      require(input >= 0 && std::cmp_less_equal(input, i), i, "reads a later value");
      const bool reads_concat = input > 0 && layers[input - 1].kind == LayerKind::kConcat;
      const bool is_inner_convolution =
          layer.kind == LayerKind::kConvolution && i + 1 < layers.size();
      require(!reads_concat || is_inner_convolution, i, "cannot read a concat");
      ++readers[input];
    }
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    require(!works_in_place(layers[i].kind) || readers[layers[i].inputs[0]] == 1, i,
            "is a norm or activation whose input is read elsewhere too");
  }
}

ValueShape output_shape(const Layer& layer, size_t index, const std::vector<ValueShape>& values) {
  require(std::ranges::min(layer.kernel) > 0 && std::ranges::min(layer.stride) > 0, index,
          "has a kernel or stride below 1");
  ValueShape result = values[layer.inputs.front()];
  const ValueShape& other = values[layer.inputs.back()];
  require(result.shape == other.shape, index,
          "joins tensors of " + to_string(result.shape) + " and " + to_string(other.shape) +
              " voxels: the patch size does not fit the strides and kernels");
  switch (layer.kind) {
    case LayerKind::kConvolution:
      result.channels = layer.output_channels;
      for (int axis = 0; axis < 3; ++axis) {
        const int64_t positions = result.shape[axis] - (1 - layer.kernel[axis] % 2);
        result.shape[axis] = (positions + layer.stride[axis] - 1) / layer.stride[axis];
      }
      break;
    case LayerKind::kTransposedConvolution:
      require(layer.kernel == layer.stride, index, "has a kernel other than its stride");
      result.channels = layer.output_channels;
      for (int axis = 0; axis < 3; ++axis) result.shape[axis] *= layer.stride[axis];
      break;
    case LayerKind::kAveragePool:
      for (int axis = 0; axis < 3; ++axis) result.shape[axis] /= layer.stride[axis];
      break;
    case LayerKind::kAdd:
      require(result.channels == other.channels, index, "adds different numbers of channels");
      break;
    case LayerKind::kConcat:
      result.channels += other.channels;
      break;
    case LayerKind::kLeakyRelu:
      require(layer.slope >= 0 && layer.slope <= 1, index, "has a slope outside 0 to 1");
      break;
    case LayerKind::kInstanceNorm:
    case LayerKind::kScaleShift:
      break;
  }
  require(result.channels > 0 && std::ranges::min(result.shape) > 0, index, "has an empty output");
  return result;
}

}  // namespace

std::vector<ValueShape> infer_shapes(const Network& network) {
  if (network.layers.empty() || network.input_channels < 1 || std::ranges::min(network.patch) < 1) {
    throw ModelError("the network needs layers, input channels and a patch size");
  }
  check_wiring(network.layers);
  std::vector<ValueShape> values{{network.input_channels, network.patch}};
  for (size_t i = 0; i < network.layers.size(); ++i) {
    values.push_back(output_shape(network.layers[i], i, values));
  }
  const Layer& head = network.layers.back();
  require(head.kind == LayerKind::kConvolution && voxel_count(head.kernel) == 1 &&
              voxel_count(head.stride) == 1,
          network.layers.size() - 1, "is the head, but no 1x1x1 convolution");
  if (values.back().shape != network.patch) {
    throw ModelError("the network turns a patch of " + to_string(network.patch) + " voxels into " +
                     to_string(values.back().shape) + "; the two must be equal");
  }
  return values;
}

}  // namespace tileseg
