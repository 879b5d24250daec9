// The nonzero region of a scan.
#pragma once

#include "tileseg/volume.h"

namespace tileseg {

/// The smallest box around the voxels where any channel is nonzero; the whole scan if none is.
/// Throws InputError if a value is not finite.
Box nonzero_box(const Image& scan);

/// 1 where any channel is nonzero, or where zeros have no face-connected path to the border.
Buffer<uint8_t> filled_nonzero_mask(const Image& scan);

}  // namespace tileseg
