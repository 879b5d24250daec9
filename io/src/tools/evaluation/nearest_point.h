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

  /// The search compares in fp32, and the distance to the point that it finds is in fp64. It is
  /// fastest if each call asks near the one before.
  double distance_from(const GridPoint& place);

 private:
  using Lanes = float __attribute__((vector_size(16)));
  static constexpr size_t kLanes = 4;
  static constexpr size_t kPointsInLeaf = 32;

  /// The box around a node's points. Node i has the children 2i and 2i + 1, from 1 on.
  struct Bounds {
    Lanes low{};
    Lanes high{};
  };
  /// The points' z, y and x, four at a time. A leaf with fewer points repeats some.
  using Leaf = std::array<std::array<Lanes, 3>, kPointsInLeaf / kLanes>;

  struct Search {
    Lanes place;
    float least = 0;  ///< The squared distance to the nearest point so far.
    size_t leaf = 0;  ///< The node that holds it.
  };

  float squared_distance(const Lanes& place, size_t node) const;
  Lanes squared_distances(const Lanes& place, const std::array<Lanes, 3>& points) const;
  float least_in_leaf(const Lanes& place, size_t node) const;
  void search_below(size_t node, Search& search) const;

  Spacing spacing_;
  Lanes steps_;  ///< The spacing, with a fourth lane of 0.
  std::vector<Bounds> nodes_;
  std::vector<Leaf> leaves_;  ///< They belong to the second half of the nodes.
  size_t latest_leaf_;        ///< The node that held the nearest point in the call before.
};

}  // namespace tileseg
