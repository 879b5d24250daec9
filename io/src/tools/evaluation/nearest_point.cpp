#include "tools/evaluation/nearest_point.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tileseg {
namespace {

template <class Lanes, class Number>
Lanes lanes_of(const std::array<Number, 3>& values) {
  return Lanes{static_cast<float>(values[0]), static_cast<float>(values[1]),
               static_cast<float>(values[2]), 0};
}

constexpr auto kLower = [](const auto& a, const auto& b) { return a < b ? a : b; };
constexpr auto kHigher = [](const auto& a, const auto& b) { return a > b ? a : b; };

}  // namespace

NearestPoint::NearestPoint(std::vector<GridPoint> points, const Spacing& spacing)
    : spacing_(spacing),
      steps_(lanes_of<Lanes>(spacing)),
      nodes_(2 * std::bit_ceil((points.size() + kPointsInLeaf - 1) / kPointsInLeaf)),
      leaves_(nodes_.size() / 2),
      latest_leaf_(leaves_.size()) {
  std::vector<std::span<GridPoint>> shares(nodes_.size());
  shares[1] = points;
  for (size_t node = 1; node < nodes_.size(); ++node) {
    const std::span<GridPoint> own = shares[node];
    auto low = lanes_of<Lanes>(own.front());
    Lanes high = low;
    for (const GridPoint& point : own) {
      low = kLower(low, lanes_of<Lanes>(point));
      high = kHigher(high, lanes_of<Lanes>(point));
    }
    nodes_[node] = {low, high};
    if (node >= leaves_.size()) {
      for (size_t i = 0; i < 3 * kPointsInLeaf; ++i) {
        leaves_[node - leaves_.size()][i / 3 / kLanes][i % 3][i / 3 % kLanes] =
            static_cast<float>(own[std::min(i / 3, own.size() - 1)][i % 3]);
      }
      continue;
    }
    const Lanes sides = (high - low) * steps_;
    const int longest = std::ranges::max({0, 1, 2}, {}, [&](int axis) { return sides[axis]; });
    std::ranges::nth_element(own, own.begin() + std::ssize(own) / 2, {},
                             [longest](const GridPoint& point) { return point[longest]; });
    shares[2 * node] = own.first(own.size() / 2);
    shares[2 * node + 1] = own.subspan(own.size() / 2);
  }
}

float NearestPoint::squared_distance(const Lanes& place, size_t node) const {
  const Lanes gaps = (place - kLower(kHigher(place, nodes_[node].low), nodes_[node].high)) * steps_;
  const Lanes squares = gaps * gaps;
  return squares[0] + squares[1] + squares[2];
}

NearestPoint::Lanes NearestPoint::squared_distances(const Lanes& place,
                                                    const std::array<Lanes, 3>& points) const {
  const Lanes z = (points[0] - place[0]) * steps_[0];
  const Lanes y = (points[1] - place[1]) * steps_[1];
  const Lanes x = (points[2] - place[2]) * steps_[2];
  return z * z + y * y + x * x;
}

float NearestPoint::least_in_leaf(const Lanes& place, size_t node) const {
  Lanes least = Lanes{} + INFINITY;
  for (const auto& points : leaves_[node - leaves_.size()])
    least = kLower(least, squared_distances(place, points));
  return std::min({least[0], least[1], least[2], least[3]});
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the number of points.
void NearestPoint::search_below(size_t node, Search& search) const {
  if (node >= leaves_.size()) {
    if (const float least = least_in_leaf(search.place, node); least < search.least)
      search = {search.place, least, node};
    return;
  }
  const std::array gaps{squared_distance(search.place, 2 * node),
                        squared_distance(search.place, 2 * node + 1)};
  const size_t nearer = gaps[1] < gaps[0] ? 1 : 0;
  for (const size_t side : {nearer, 1 - nearer}) {
    if (gaps[side] < search.least) search_below(2 * node + side, search);
  }
}

double NearestPoint::distance_from(const GridPoint& place) {
  const auto asked = lanes_of<Lanes>(place);
  Search search{asked, least_in_leaf(asked, latest_leaf_), latest_leaf_};
  // The siblings of a leaf and of its ancestors hold all other points.
  for (size_t node = latest_leaf_; node > 1; node /= 2) {
    if (squared_distance(asked, node ^ 1U) < search.least) search_below(node ^ 1U, search);
  }
  latest_leaf_ = search.leaf;
  double least = INFINITY;
  for (const auto& points : leaves_[search.leaf - leaves_.size()]) {
    const Lanes rough = squared_distances(asked, points);
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (rough[lane] > search.least * 1.00001F) continue;
      double sum = 0;
      for (size_t axis = 0; axis < 3; ++axis)
        sum += std::pow((double{points[axis][lane]} - place[axis]) * spacing_[axis], 2);
      least = std::min(least, sum);
    }
  }
  return std::sqrt(least);
}

}  // namespace tileseg
