#include "window/tile_input.h"

#include <algorithm>

#include "support/parallel.h"

namespace tileseg {

void gather_tile(const NetworkInput& input, const Pipeline& pipeline, const TileGrid& grid,
                 const Shape& origin, float* tile) {
  const Image& image = input.image;
  const Shape& patch = grid.patch;
  const int64_t one_hot_channels =
      input.previous_stage.empty() ? 0 : std::ssize(pipeline.previous_stage_labels);
  const int64_t width = std::min(patch[2], image.shape[2]);
  parallel_for((image.channels + one_hot_channels) * patch[0], [&](int64_t plane, int) {
    float* target = tile + plane * patch[1] * patch[2];
    std::fill_n(target, patch[1] * patch[2], 0.0F);
    const int64_t channel = plane / patch[0];
    const int64_t z = origin[0] + plane % patch[0] - grid.axes[0].padding;
    if (z < 0 || z >= image.shape[0]) return;
    // Where there is padding there is one tile, at 0; so it shifts the target, not the source.
    for (int64_t y = 0; y < std::min(patch[1], image.shape[1]); ++y) {
      float* row = target + (y + grid.axes[1].padding) * patch[2] + grid.axes[2].padding;
      const int64_t first = (z * image.shape[1] + origin[1] + y) * image.shape[2] + origin[2];
      if (channel < image.channels) {
        std::copy_n(&image.voxels[channel * voxel_count(image.shape) + first], width, row);
      } else {
        const int label = pipeline.previous_stage_labels[channel - image.channels];
        const int16_t* labels = &input.previous_stage[first];
        for (int64_t x = 0; x < width; ++x) row[x] = labels[x] == label ? 1.0F : 0.0F;
      }
    }
  });
}

}  // namespace tileseg
