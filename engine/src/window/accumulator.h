// The fp32 sums of logits for the planes that tiles are still adding to.
#pragma once

#include <ATen/core/Tensor.h>

#include "window/tile_grid.h"

namespace tileseg {

/// A ring of planes along the first axis of the padded image.
class Accumulator {
 public:
  /// (slots, y, x, class).
  using RingShape = std::array<int64_t, 4>;

  Accumulator(const RingShape& shape, at::Device device);

  /// For adding `layers` layers of tiles before any plane is read. It is one plane deeper than
  /// they are: interpolating between two planes needs the last final one of the layers before.
  static RingShape ring_shape(const TileGrid& grid, int64_t layers, int64_t classes);

  /// Clears the slots of the planes below `end` that no tile has touched yet.
  void clear_until(int64_t end);

  /// Adds (z, y, x, class) values, which are on the ring's device.
  void add(const Shape& origin, const at::Tensor& values) const;

  /// Contiguous.
  const at::Tensor& ring() const { return ring_; }
  int64_t slot(int64_t padded_z) const { return padded_z % ring_.size(0); }

  /// Plane `z` of the image without its padding: a (y, x, class) view of the ring.
  at::Tensor image_plane(const TileGrid& grid, int64_t z) const;

 private:
  at::Tensor ring_;
  int64_t cleared_until_ = 0;
};

}  // namespace tileseg
