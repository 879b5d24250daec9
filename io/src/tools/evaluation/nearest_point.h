// Finds the nearest of many points on a grid.
#pragma once

#include <vector>

#include "tileseg/volume.h"

namespace tileseg {

using GridPoint = std::array<int32_t, 3>;

/// A k-d tree. Its cost follows the number of points, where that of a distance transform would
/// follow the box around them, which one stray voxel makes as large as the scan.
class NearestPoint {
 public:
  /// There must be at least one point.
  NearestPoint(std::vector<GridPoint> points, const Spacing& spacing);

  /// It is fastest if each call asks near the one before.
  double distance_from(const GridPoint& place);

 private:
  /// Node i has the children 2i + 1 and 2i + 2, which each hold half of its points.
  struct Node {
    GridPoint low{};
    GridPoint high{};
    size_t begin = 0;
    size_t end = 0;
  };

  double squared_distance(const GridPoint& place, const GridPoint& low,
                          const GridPoint& high) const;

  std::vector<GridPoint> points_;
  Spacing spacing_;
  std::vector<Node> nodes_;
  GridPoint latest_;  ///< The point that was nearest in the call before.
};

}  // namespace tileseg
