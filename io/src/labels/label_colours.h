// The colours of labels, which are the same in previews and in 3D Slicer.
#pragma once

#include <array>
#include <cstdint>

namespace tileseg {

using Colour = std::array<uint8_t, 3>;  ///< Red, green and blue.

/// Returns the colour of a label above 0. However many labels count up from 1, their colours are
/// far apart, and none is grey. They repeat after 256.
Colour label_colour(uint16_t label);

}  // namespace tileseg
