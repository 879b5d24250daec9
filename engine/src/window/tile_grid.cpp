#include "window/tile_grid.h"

#include <algorithm>
#include <cmath>

namespace tileseg {

std::vector<double> tile_gaussian(int64_t patch) {
  const double sigma = static_cast<double>(patch) / 8;
  const int64_t peak = patch / 2;
  std::vector<double> values(patch);
  for (int64_t i = 0; i < patch; ++i) {
    const double distance = static_cast<double>(i - peak) / sigma;
    values[i] = std::exp(-distance * distance / 2);
  }
  return values;
}

AxisTiles tile_axis(int64_t size, int64_t patch, double step_size, bool weighted) {
  AxisTiles tiles;
  tiles.padded_size = std::max(size, patch);
  tiles.padding = (tiles.padded_size - size) / 2;

  // The fewest even steps that are no longer than asked. A patch of one plane (a 2D model) visits
  // each plane once.
  const auto travel = static_cast<double>(tiles.padded_size - patch);
  const double steps =
      patch == 1 ? travel : std::ceil(travel / (static_cast<double>(patch) * step_size));
  tiles.starts.push_back(0);
  for (int64_t i = 1; i <= static_cast<int64_t>(steps); ++i) {
    tiles.starts.push_back(
        static_cast<int64_t>(std::nearbyint(travel / steps * static_cast<double>(i))));
  }

  const std::vector<double> bell = weighted ? tile_gaussian(patch) : std::vector<double>(patch, 1);
  std::vector<double> total(tiles.padded_size);
  for (const int64_t start : tiles.starts) {
    for (int64_t i = 0; i < patch; ++i) total[start + i] += bell[i];
  }
  for (const int64_t start : tiles.starts) {
    std::vector<float>& shares = tiles.weights.emplace_back(patch);
    for (int64_t i = 0; i < patch; ++i) shares[i] = static_cast<float>(bell[i] / total[start + i]);
  }
  return tiles;
}

TileGrid::TileGrid(const Shape& image_shape, const Shape& patch_shape,
                   const PredictorOptions& options)
    : image(image_shape), patch(patch_shape) {
  for (int axis = 0; axis < 3; ++axis)
    axes[axis] = tile_axis(image[axis], patch[axis], options.step_size, options.gaussian);
}

int64_t TileGrid::tile_count() const {
  return std::ssize(axes[0].starts) * std::ssize(axes[1].starts) * std::ssize(axes[2].starts);
}

void TileGrid::narrow_to(const Box& part) {
  for (int axis = 0; axis < 3; ++axis) {
    if (part.shape[axis] == image[axis]) continue;  // Only such an axis can have padding.
    AxisTiles& all = axes[axis];
    AxisTiles kept{.padded_size = part.shape[axis]};
    for (size_t tile = 0; tile < all.starts.size(); ++tile) {
      const int64_t start = all.starts[tile] - part.origin[axis];
      if (start < 0) ++kept.left_out;
      if (start < 0 || start + patch[axis] > part.shape[axis]) continue;
      kept.starts.push_back(start);
      kept.weights.push_back(std::move(all.weights[tile]));
    }
    all = std::move(kept);
  }
  image = part.shape;
}

std::vector<Mirror> mirror_combinations(std::span<const int> axes) {
  std::vector<Mirror> mirrors{Mirror{}};
  for (const int axis : axes) {
    for (size_t i = 0, count = mirrors.size(); i < count; ++i) {
      Mirror mirror = mirrors[i];
      mirror[axis] = true;
      mirrors.push_back(mirror);
    }
  }
  return mirrors;
}

}  // namespace tileseg
