#include "tools/evaluation/surface_areas.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <vector>

#include "formats/vector3.h"

namespace tileseg {
namespace {

constexpr std::array<unsigned, 3> kAxisBits{4, 2, 1};

/// An edge that the surface cuts, by its corner within the mask and its other corner.
using Edge = std::pair<unsigned, unsigned>;
using Polygon = std::vector<Vector3>;
using Triangles = std::vector<std::array<Vector3, 3>>;

bool is_inside(unsigned code, unsigned corner) { return (code >> corner & 1U) != 0; }

Vector3 middle_of(const Edge& edge) {
  Vector3 middle{};
  std::ranges::transform(kAxisBits, middle.begin(), [&](unsigned bit) {
    return ((edge.first & bit) != 0 ? 0.5 : 0) + ((edge.second & bit) != 0 ? 0.5 : 0);
  });
  return middle;
}

/// Returns the edge at which the surface leaves the face that extends from `edge` along the axis of
/// `bit`. Inner corners that only face each other across that face's diagonal stay apart.
Edge across_face(unsigned code, const Edge& edge, unsigned bit) {
  const auto [inner, outer] = edge;
  if (!is_inside(code, inner ^ bit)) return {inner, inner ^ bit};
  return is_inside(code, outer ^ bit) ? Edge{outer ^ bit, outer} : Edge{inner ^ bit, outer ^ bit};
}

std::vector<Polygon> polygons_of(unsigned code) {
  std::set<Edge> unvisited;
  for (unsigned corner = 0; corner < 8; ++corner) {
    for (const unsigned bit : kAxisBits) {
      if (is_inside(code, corner) && !is_inside(code, corner ^ bit))
        unvisited.emplace(corner, corner ^ bit);
    }
  }
  std::vector<Polygon> polygons;
  while (!unvisited.empty()) {
    Polygon& polygon = polygons.emplace_back();
    for (Edge edge = *unvisited.begin(); unvisited.erase(edge) > 0;) {
      polygon.push_back(middle_of(edge));
      const Edge from = edge;
      for (const unsigned bit : kAxisBits) {
        const Edge next = across_face(code, from, bit);
        if (bit != (from.first ^ from.second) && unvisited.contains(next)) edge = next;
      }
    }
  }
  return polygons;
}

double area_of(const Triangles& triangles, const Spacing& spacing) {
  const auto side = [&](const Vector3& from, const Vector3& to) {
    Vector3 step = moved(to, from, -1);
    std::ranges::transform(step, spacing, step.begin(), std::multiplies());
    return step;
  };
  double area = 0;
  for (const auto& [a, b, c] : triangles) area += length(cross(side(a, b), side(a, c))) / 2;
  return area;
}

/// Of the ways to split a bent polygon, the usual table of marching cubes takes the one with the
/// largest area in a cube. best[i][j] holds that for the polygon's corners from i to j.
Triangles triangles_of(const Polygon& polygon) {
  constexpr Spacing kCube{1, 1, 1};
  const size_t corners = polygon.size();
  std::vector best(corners, std::vector<Triangles>(corners));
  for (size_t reach = 2; reach < corners; ++reach) {
    for (size_t first = 0, last = reach; last < corners; ++first, ++last) {
      for (size_t apex = first + 1; apex < last; ++apex) {
        Triangles split = best[first][apex];
        std::ranges::copy(best[apex][last], std::back_inserter(split));
        split.push_back({polygon[first], polygon[apex], polygon[last]});
        if (area_of(split, kCube) > area_of(best[first][last], kCube)) best[first][last] = split;
      }
    }
  }
  return best.front().back();
}

}  // namespace

CellAreas cell_areas(const Spacing& spacing) {
  CellAreas areas{};
  for (unsigned code = 0; code < areas.size(); ++code) {
    // The surface is drawn around whichever side has fewer corners.
    for (const Polygon& polygon : polygons_of(std::popcount(code) > 4 ? 255 - code : code))
      areas.at(code) += area_of(triangles_of(polygon), spacing);
  }
  return areas;
}

CellAreas cell_lengths(const Spacing& spacing) {
  const double around_corner = std::hypot(spacing[1], spacing[2]) / 2;
  CellAreas lengths{};
  for (unsigned code = 1; code < 15; ++code) lengths.at(code) = around_corner;
  lengths[0b0011] = lengths[0b1100] = spacing[2];
  lengths[0b0101] = lengths[0b1010] = spacing[1];
  lengths[0b0110] = lengths[0b1001] = 2 * around_corner;
  return lengths;
}

}  // namespace tileseg
