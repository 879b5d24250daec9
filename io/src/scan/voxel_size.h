// How large a scan's voxels are, and in which unit, as far as its file says.
#pragma once

#include "scan/scan_geometry.h"

namespace tileseg {

struct VoxelSize {
  enum class Unit : uint8_t {
    kMillimetre,
    kOfSpacingFile,  ///< The spacing of a TIFF stack, or of some stores, names no unit.
    kPixel,
  };
  Unit unit = Unit::kMillimetre;
  bool is_flat = false;  ///< Whether the image has two axes, so that `volume` is an area.
  Spacing spacing{};     ///< The spacing along the stored z, y and x.
  double volume = 1;
};

VoxelSize voxel_size(const ScanGeometry& geometry);

}  // namespace tileseg
