// Cuts the network's input for one tile out of the image.
#pragma once

#include "image/prepare.h"
#include "window/tile_grid.h"

namespace tileseg {

/// Writes (channel, patch...) for the tile at `origin` of the padded image: the image's channels,
/// then one for each label of a previous stage, with zeros in the padding.
void gather_tile(const NetworkInput& input, const Pipeline& pipeline, const TileGrid& grid,
                 const Shape& origin, float* tile);

}  // namespace tileseg
