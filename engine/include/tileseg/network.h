// A network as data: a flat list of layers that every backend runs.
#pragma once

#include <cstdint>
#include <vector>

#include "tileseg/volume.h"

namespace tileseg {
#pragma GCC visibility push(default)

enum class LayerKind : uint8_t {
  /// Pads each axis with (kernel - 1) / 2 zeros. Weight: (out, in, kernel...). Optional bias.
  kConvolution,
  /// The kernel equals the stride. Weight: (in, out, kernel...). Optional bias.
  kTransposedConvolution,
  /// Optional weight and bias, one per channel.
  kInstanceNorm,
  /// x * weight + bias per channel: batch norm with its running statistics folded in.
  kScaleShift,
  kLeakyRelu,
  /// The window equals the stride.
  kAveragePool,
  kAdd,
  /// Joins two values along the channels.
  kConcat,
};

/// Names a tensor: 0 is the network's input, and i + 1 is the output of layer i.
using ValueId = int;

struct Layer {
  LayerKind kind = LayerKind::kConvolution;
  std::vector<ValueId> inputs;
  int64_t output_channels = 0;  ///< Convolutions only.
  Shape kernel{1, 1, 1};
  Shape stride{1, 1, 1};
  float epsilon = 0;  ///< Instance norm only.
  float slope = 0;    ///< Leaky ReLU only; from 0 to 1.
};

/// A 2D network is a 3D one whose patch, kernels and strides are 1 along the first axis.
///
/// The last layer is the head, a 1x1x1 convolution. So that backends can work in place, a norm or
/// an activation is the only reader of its input, and only convolutions read a concat.
struct Network {
  int64_t input_channels = 1;
  Shape patch{};
  std::vector<Layer> layers;
};

/// Contiguous fp32 values in PyTorch's layout; empty where the layer has none.
struct LayerWeights {
  Buffer<float> weight;
  Buffer<float> bias;
};

/// One entry for each layer.
using FoldWeights = std::vector<LayerWeights>;

struct ValueShape {
  int64_t channels = 0;
  Shape shape{};
};

/// The shape of every value for one patch. Throws ModelError if the layers do not fit together.
std::vector<ValueShape> infer_shapes(const Network& network);

#pragma GCC visibility pop
}  // namespace tileseg
