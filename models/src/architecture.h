// The network that a configuration describes, in either format of the plans.
#pragma once

#include "plans.h"

namespace tileseg {

enum class EncoderBlock : uint8_t { kPlain, kResidual, kBottleneck };
enum class NormKind : uint8_t { kNone, kInstance, kRunningStatistics };

struct Stage {
  int64_t features = 0;
  int64_t bottleneck_features = 0;
  Shape kernel{};
  Shape stride{};
  int64_t encoder_depth = 0;  ///< Convolutions, or residual blocks.
  int64_t decoder_depth = 0;  ///< Convolutions; the lowest stage has none.
};

/// A PlainConvUNet or ResidualEncoderUNet.
struct Architecture {
  size_t dimensions = 3;
  Shape patch{};
  EncoderBlock block = EncoderBlock::kPlain;
  std::vector<Stage> stages;  ///< From full resolution down.
  int64_t stem_features = 0;  ///< Residual encoders only.
  bool convolution_bias = false;
  NormKind norm = NormKind::kNone;
  bool norm_affine = false;
  float norm_epsilon = 1e-5F;
  std::optional<float> activation_slope;
  bool activation_first = false;
  bool has_dropout = false;  ///< It does nothing at inference, but shifts the weights' names.
};

/// The network's class, whether or not it is built in.
Field network_class(const Configuration& configuration);

/// Throws ModelError, naming whatever is not built in.
Architecture parse_architecture(const Configuration& configuration);

}  // namespace tileseg
