// The fp32 sums of logits for the planes that tiles are still adding to.
#pragma once

#include <ATen/core/Tensor.h>

#include "window/tile_grid.h"

namespace tileseg {

/// A ring of planes along the first axis, one deeper than the patch: interpolating between two
/// planes needs the last final one while the next layer of tiles is added.
class Accumulator {
 public:
  Accumulator(const TileGrid& grid, int64_t classes, at::Device device);

  /// (slots, padded y, padded x, class).
  static std::array<int64_t, 4> ring_shape(const TileGrid& grid, int64_t classes);

  /// Clears the slots of the planes that the layer of tiles at `start` is the first to touch.
  void begin_layer(int64_t start);

  /// Contiguous, of ring_shape().
  const at::Tensor& ring() const { return ring_; }
  int64_t slot(int64_t padded_z) const { return padded_z % ring_.size(0); }

  /// Plane `z` of the image without its padding: a (y, x, class) view of the ring.
  at::Tensor image_plane(int64_t z) const;

 private:
  const TileGrid& grid_;
  at::Tensor ring_;
  int64_t cleared_until_ = 0;
};

}  // namespace tileseg
