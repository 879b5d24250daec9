// Which planes of a scan a preview shows, and how they are turned.
#pragma once

#include "tileseg/scan.h"

namespace tileseg {

/// A direction on the screen, through the scan's voxels.
struct ScreenAxis {
  int64_t size = 1;
  int64_t stride = 0;  ///< Negative if the screen runs against the scan's axis.
  double spacing = 1;

  double length() const { return static_cast<double>(size) * spacing; }
};

struct PreviewPlane {
  std::string title;
  /// Where the left and the top edge point in the patient, such as "R"; empty if that is unknown.
  std::string left;
  std::string top;
  int64_t corner = 0;  ///< The voxel at the top left.
  ScreenAxis across;
  ScreenAxis down;
  /// The plane is this one of so many, counted from 1 in the order of the scan's file.
  int64_t slice = 1;
  int64_t slices = 1;

  int64_t voxel(int64_t column, int64_t row) const {
    return corner + column * across.stride + row * down.stride;
  }
};

/// Axial, coronal and sagittal in radiological orientation, each where it shows the most of the
/// labels. A scan without an orientation is shown as it is stored, and a flat one in one plane.
std::vector<PreviewPlane> choose_planes(const Scan& scan, const LabelMap& labels);

}  // namespace tileseg
