// U-Nets with seeded random weights, for self-checks, benchmarks and tests.
#pragma once

#include <vector>

#include "tileseg/model.h"

namespace tileseg {

struct SyntheticUnet {
  struct Stage {
    int64_t features = 0;
    Shape kernel{3, 3, 3};
    Shape stride{2, 2, 2};
  };
  int64_t input_channels = 1;
  int64_t classes = 3;
  Shape patch{};
  std::vector<Stage> stages;
  bool residual = false;
  bool batch_norm = false;
  bool activation_first = false;
  int folds = 1;
  /// If it has no channels, it gets ones that are not normalised.
  Pipeline pipeline;

  /// nnU-Net's usual 3D network: 128^3 voxels, six stages, 32 to 320 features.
  static SyntheticUnet standard(int64_t classes);
};

Network make_network(const SyntheticUnet& unet);
Model make_model(const SyntheticUnet& unet);

/// Normally distributed noise at a spacing of 1.
Image random_image(int64_t channels, const Shape& shape, unsigned seed = 0);

}  // namespace tileseg
