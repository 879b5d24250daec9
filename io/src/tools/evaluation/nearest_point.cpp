#include "tools/evaluation/nearest_point.h"

#include <algorithm>
#include <cmath>

namespace tileseg {

NearestPoint::NearestPoint(std::vector<GridPoint> points, const Spacing& spacing)
    : points_(std::move(points)), spacing_(spacing), latest_(points_.front()) {
  constexpr size_t kMostInLeaf = 16;
  size_t leaves = 1;
  while (points_.size() > leaves * kMostInLeaf) leaves *= 2;
  nodes_.resize(2 * leaves - 1);
  nodes_[0].end = points_.size();
  for (size_t index = 0; index < nodes_.size(); ++index) {
    Node& node = nodes_[index];
    const std::span own = std::span(points_).subspan(node.begin, node.end - node.begin);
    node.low = node.high = own.front();
    Spacing sides{};
    for (size_t axis = 0; axis < 3; ++axis) {
      for (const GridPoint& point : own) {
        node.low[axis] = std::min(node.low[axis], point[axis]);
        node.high[axis] = std::max(node.high[axis], point[axis]);
      }
      sides[axis] = (node.high[axis] - node.low[axis]) * spacing[axis];
    }
    if (index >= leaves - 1) continue;
    const auto longest = std::ranges::max_element(sides) - sides.begin();
    const size_t half = own.size() / 2;
    std::ranges::nth_element(own, own.begin() + static_cast<int64_t>(half), {},
                             [longest](const GridPoint& point) { return point[longest]; });
    nodes_[2 * index + 1] = {.begin = node.begin, .end = node.begin + half};
    nodes_[2 * index + 2] = {.begin = node.begin + half, .end = node.end};
  }
}

double NearestPoint::squared_distance(const GridPoint& place, const GridPoint& low,
                                      const GridPoint& high) const {
  double sum = 0;
  for (size_t axis = 0; axis < 3; ++axis) {
    const int32_t steps = std::max({low[axis] - place[axis], place[axis] - high[axis], 0});
    sum += (steps * spacing_[axis]) * (steps * spacing_[axis]);
  }
  return sum;
}

double NearestPoint::distance_from(const GridPoint& place) {
  double best = squared_distance(place, latest_, latest_);
  // The stack holds a node of each level at most, with the distance to its box.
  std::array<std::pair<double, size_t>, 64> pending;
  size_t count = 1;
  while (count > 0) {
    const auto [to_box, index] = pending[--count];
    if (to_box >= best) continue;
    if (index >= nodes_.size() / 2) {
      for (size_t i = nodes_[index].begin; i < nodes_[index].end; ++i) {
        const double to_point = squared_distance(place, points_[i], points_[i]);
        if (to_point >= best) continue;
        best = to_point;
        latest_ = points_[i];
      }
      continue;
    }
    for (const size_t child : {2 * index + 1, 2 * index + 2})
      pending[count++] = {squared_distance(place, nodes_[child].low, nodes_[child].high), child};
    if (pending[count - 1].first > pending[count - 2].first)
      std::swap(pending[count - 1], pending[count - 2]);
  }
  return std::sqrt(best);
}

}  // namespace tileseg
