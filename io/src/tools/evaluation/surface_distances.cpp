#include "tools/evaluation/surface_distances.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "files/in_parallel.h"
#include "labels/label_counts.h"
#include "tools/evaluation/nearest_point.h"
#include "tools/evaluation/surface_areas.h"

namespace tileseg {
namespace {

/// A cell that a surface crosses. Cell (z, y, x) ends at the centre of that voxel, so there is one
/// more along each axis than there are voxels.
struct Cell {
  GridPoint place;
  uint8_t code;  ///< It is as in CellAreas.
};

/// The cells of one structure, in the order of their places.
using Surface = std::vector<Cell>;

/// Finds the surfaces of all structures in one pass over a mask.
class SurfaceFinder {
 public:
  explicit SurfaceFinder(const std::vector<Structure>& structures) : surfaces_(structures.size()) {
    for (size_t index = 0; index < structures.size(); ++index) {
      for (const uint16_t value : structures[index].values) structures_of_[value].push_back(index);
    }
  }

  std::vector<Surface> find(const LabelMap& labels, const LabelMap& reference,
                            std::optional<uint16_t> ignored) && {
    const auto [depth, height, width] = labels.shape;
    const int64_t stride = width + 2;
    std::vector<int32_t> before((height + 2) * stride, kNoLabel);
    std::vector<int32_t> after = before;
    const int32_t left_out = ignored ? *ignored : kNoLabel;
    // A flat mask has its one plane on both sides of each cell, and so only contours.
    for (int32_t z = 0; z < (depth == 1 ? 1 : depth + 1); ++z, std::swap(before, after)) {
      if (z == depth) std::ranges::fill(after, kNoLabel);
      for (int64_t y = 0; y < height && z < depth; ++y) {
        const int64_t first = (z * height + y) * width;
        std::transform(&labels.voxels[first], &labels.voxels[first] + width,
                       &reference.voxels[first], &after[(y + 1) * stride + 1],
                       [left_out](int32_t label, int32_t in_reference) {
                         return in_reference == left_out ? kNoLabel : label;
                       });
      }
      const std::vector<int32_t>& lower = depth == 1 ? after : before;
      for (int32_t y = 0; y <= height; ++y) {
        const int64_t row = y * stride;
        add_row({&lower[row], &lower[row + stride], &after[row], &after[row + stride]}, width + 1,
                {z, y, 0});
      }
    }
    return std::move(surfaces_);
  }

 private:
  /// It stands for what lies outside the mask, and for ignored voxels.
  static constexpr int32_t kNoLabel = kLabelValues;

  void add_row(const std::array<const int32_t*, 4>& rows, int64_t cells, GridPoint place) {
    const auto [a, b, c, d] = rows;
    // Most cells have one label at all corners, and a loop without branches finds those fastest.
    differences_.resize(cells);
    int32_t* differences = differences_.data();
    for (int64_t x = 0; x < cells; ++x) {
      const int32_t own = a[x];
      differences[x] = (own ^ b[x]) | (own ^ c[x]) | (own ^ d[x]) | (own ^ a[x + 1]) |
                       (own ^ b[x + 1]) | (own ^ c[x + 1]) | (own ^ d[x + 1]);
    }
    for (int32_t x = 0; x < cells; ++x) {
      if (differences[x] == 0) continue;
      place[2] = x;
      add_cell({a[x], a[x + 1], b[x], b[x + 1], c[x], c[x + 1], d[x], d[x + 1]}, place);
    }
  }

  void add_cell(const std::array<int32_t, 8>& corners, const GridPoint& place) {
    touched_.clear();
    for (unsigned corner = 0; corner < corners.size(); ++corner) {
      for (const size_t structure : structures_of_[corners[corner]]) {
        Surface& surface = surfaces_[structure];
        if (std::ranges::find(touched_, structure) == touched_.end()) {
          touched_.push_back(structure);
          surface.push_back({place, 0});
        }
        surface.back().code |= 1U << corner;
      }
    }
    // The border between two labels of one region is no surface.
    for (const size_t structure : touched_) {
      if (surfaces_[structure].back().code == 255) surfaces_[structure].pop_back();
    }
  }

  std::vector<std::vector<size_t>> structures_of_{kNoLabel + 1};
  std::vector<Surface> surfaces_;
  std::vector<int32_t> differences_;
  std::vector<size_t> touched_;
};

/// How far one surface is from another, with each cell weighted by its area.
struct OneWay {
  double area = 0;
  double area_within_tolerance = 0;
  double mean = 0;
  double percentile_95 = 0;
};

OneWay measure(const Surface& from, const Surface& to, const Spacing& spacing,
               const CellAreas& areas, double tolerance) {
  std::vector<GridPoint> targets(to.size());
  std::ranges::transform(to, targets.begin(), &Cell::place);
  NearestPoint nearest(std::move(targets), spacing);
  OneWay way;
  double area_so_far = 0;  // It starts with the cells that both surfaces cross.
  std::vector<std::pair<double, double>> distances_and_areas;
  auto counterpart = to.begin();
  for (const Cell& cell : from) {
    const double area = areas[cell.code];
    way.area += area;
    while (counterpart != to.end() && counterpart->place < cell.place) ++counterpart;
    if (counterpart != to.end() && counterpart->place == cell.place) {
      area_so_far += area;
    } else {
      distances_and_areas.emplace_back(nearest.distance_from(cell.place), area);
    }
  }
  std::ranges::sort(distances_and_areas, {}, &std::pair<double, double>::first);
  way.area_within_tolerance = way.area;
  for (const auto& [distance, area] : distances_and_areas) {
    if (area_so_far / way.area < 0.95) way.percentile_95 = distance;
    if (distance > tolerance)
      way.area_within_tolerance = std::min(way.area_within_tolerance, area_so_far);
    area_so_far += area;
    way.mean += distance * area / way.area;
  }
  return way;
}

SurfaceScores scores_of(const Surface& reference, const Surface& prediction, const Spacing& spacing,
                        const CellAreas& areas, double tolerance) {
  if (reference.empty() && prediction.empty()) return {};
  if (reference.empty() || prediction.empty()) {
    constexpr double kInfinite = std::numeric_limits<double>::infinity();
    return {kInfinite, kInfinite, kInfinite, 0};
  }
  const OneWay there = measure(reference, prediction, spacing, areas, tolerance);
  const OneWay back = measure(prediction, reference, spacing, areas, tolerance);
  return {std::max(there.percentile_95, back.percentile_95), there.mean, back.mean,
          (there.area_within_tolerance + back.area_within_tolerance) / (there.area + back.area)};
}

/// A flat mask's cells repeat their four corners in the high bits.
CellAreas sizes_of_cells(const Shape& shape, const Spacing& spacing) {
  if (shape[0] > 1) return cell_areas(spacing);
  CellAreas lengths = cell_lengths(spacing);
  for (size_t code = 0; code < lengths.size(); ++code) lengths.at(code) = lengths.at(code % 16);
  return lengths;
}

}  // namespace

std::vector<SurfaceScores> compare_surfaces(const LabelMap& reference, const LabelMap& prediction,
                                            const Spacing& spacing,
                                            const std::vector<Structure>& structures,
                                            std::optional<uint16_t> ignored, double tolerance) {
  std::array<std::vector<Surface>, 2> surfaces;
  in_parallel(2, [&](int64_t side) {
    surfaces.at(side) =
        SurfaceFinder(structures).find(side == 0 ? reference : prediction, reference, ignored);
  });
  const CellAreas areas = sizes_of_cells(reference.shape, spacing);
  std::vector<SurfaceScores> scores(structures.size());
  in_parallel(std::ssize(scores), [&](int64_t index) {
    scores[index] = scores_of(surfaces[0][index], surfaces[1][index], spacing, areas, tolerance);
  });
  return scores;
}

}  // namespace tileseg
