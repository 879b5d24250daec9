// Where the tiles lie, and how much each voxel of each tile counts.
#pragma once

#include <span>
#include <vector>

#include "tileseg/options.h"
#include "tileseg/volume.h"

namespace tileseg {

/// The tiles along one axis, in the coordinates of the padded image.
struct AxisTiles {
  /// An image smaller than the patch is centred in zeros; this many come before it.
  int64_t padding = 0;
  int64_t padded_size = 0;
  std::vector<int64_t> starts;
  /// For each tile, its Gaussian divided by the sum of all tiles' Gaussians at that position.
  /// Both factor by axis, so the product over the axes is a voxel's final share: the weighted
  /// sums need no division and no volume of weights.
  std::vector<std::vector<float>> weights;
  /// How many tiles of the whole scan come before these.
  int64_t left_out = 0;
};

/// Its peak of 1 is at patch / 2 rounded down, so an even patch's weights are not symmetric.
std::vector<double> tile_gaussian(int64_t patch);

/// Unless `weighted`, a constant takes the Gaussian's place.
AxisTiles tile_axis(int64_t size, int64_t patch, double step_size, bool weighted = true);

struct TileGrid {
  TileGrid(const Shape& image_shape, const Shape& patch_shape, const PredictorOptions& options);

  int64_t tile_count() const;
  /// Keeps the tiles that lie wholly within a part of the image, which then becomes the image.
  void narrow_to(const Box& part);

  Shape image;
  Shape patch;
  std::array<AxisTiles, 3> axes;
};

/// Whether each axis is reversed.
using Mirror = std::array<bool, 3>;

/// Every subset of `axes`, starting with the empty one.
std::vector<Mirror> mirror_combinations(std::span<const int> axes);

}  // namespace tileseg
