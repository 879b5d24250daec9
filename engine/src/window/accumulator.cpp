#include "window/accumulator.h"

#include "support/tensors.h"

namespace tileseg {

Accumulator::Accumulator(const TileGrid& grid, int64_t classes, at::Device device)
    : grid_(grid), ring_(allocate_tensor(ring_shape(grid, classes), at::kFloat, device)) {}

std::array<int64_t, 4> Accumulator::ring_shape(const TileGrid& grid, int64_t classes) {
  return {std::min(grid.patch[0] + 1, grid.axes[0].padded_size), grid.axes[1].padded_size,
          grid.axes[2].padded_size, classes};
}

void Accumulator::begin_layer(int64_t start) {
  for (; cleared_until_ < start + grid_.patch[0]; ++cleared_until_) {
    ring_[slot(cleared_until_)].zero_();
  }
}

at::Tensor Accumulator::image_plane(int64_t z) const {
  return ring_[slot(z + grid_.axes[0].padding)]
      .narrow(0, grid_.axes[1].padding, grid_.image[1])
      .narrow(1, grid_.axes[2].padding, grid_.image[2]);
}

}  // namespace tileseg
