// The nonzero region of a scan.
#pragma once

#include "tileseg/volume.h"

namespace tileseg {

/// The smallest box around the voxels where any channel is nonzero; the whole scan if none is.
/// Throws InputError if a value is not finite.
Box nonzero_box(const Image& scan);

/// 1 where any channel is nonzero, or where zeros have no face-connected path to the border.
Buffer<uint8_t> filled_nonzero_mask(const Image& scan);

// The steps of those two functions also serve a scan that is read in pieces.

struct Stretch {
  int64_t begin = 0;
  int64_t end = 0;
};

/// The extent is empty if the row has only zeros.
Stretch nonzero_extent(const float* row, int64_t width);

enum MaskState : uint8_t { kOutside = 0, kInside = 1, kUndecided = 2 };

/// Marks each voxel as inside if any of its channels is not 0, and else as undecided.
void mark_nonzero(std::span<const float> channels, std::span<uint8_t> mask);

/// Marks everything undecided that is connected to `seed` as outside, a run of a row at a time.
void flood_outside(uint8_t* mask, const Shape& shape, int64_t seed);

}  // namespace tileseg
