// The area of a mask's surface within one cell of marching cubes.
#pragma once

#include <array>

#include "tileseg/volume.h"

namespace tileseg {

/// A cell lies between the centres of eight voxels. Bit 4z + 2y + x of its code is set if the voxel
/// at that corner is inside the mask.
using CellAreas = std::array<double, 256>;

/// Returns the area for each code. The surface cuts each edge of a cell in the middle.
CellAreas cell_areas(const Spacing& spacing);

/// Returns the length of the contour for each code of a flat cell, which has only the low four
/// bits.
CellAreas cell_lengths(const Spacing& spacing);

}  // namespace tileseg
