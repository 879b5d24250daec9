// From an architecture to a flat list of layers, and the names of their weights.
#pragma once

#include "architecture.h"

namespace tileseg {

/// A PyTorch module that owns weights.
struct WeightModule {
  /// The module is registered under each of these names; the first is the one to show.
  std::vector<std::string> names;
  /// Its tensors: "weight", "bias", "running_mean", "running_var".
  std::vector<std::pair<std::string, std::vector<int64_t>>> tensors;
  /// The layer that uses them; none for the heads of deep supervision, which may be absent.
  std::optional<size_t> layer;
};

struct Blueprint {
  Network network;
  std::vector<WeightModule> modules;
};

Blueprint build_unet(const Architecture& architecture, int64_t input_channels,
                     int64_t output_channels);

}  // namespace tileseg
