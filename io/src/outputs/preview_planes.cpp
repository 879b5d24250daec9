#include "outputs/preview_planes.h"

#include "formats/vector3.h"
#include "scan/scan_geometry.h"

namespace tileseg {
namespace {

/// For each of the array's axes (z, y, x), the plane across it that shows the most. A label counts
/// by the root of its area, so that several small ones outweigh one large one.
Shape fullest_planes(const LabelMap& labels) {
  constexpr int64_t kBins = 128;  // labels beyond these share them
  const auto [depth, height, width] = labels.shape;
  std::array<std::vector<int64_t>, 3> areas;
  for (int axis = 0; axis < 3; ++axis) areas[axis].resize(labels.shape[axis] * kBins);
  for (int64_t row = 0; row < depth * height; ++row) {
    const Shape first{row / height * kBins, row % height * kBins, 0};
    for (int64_t x = 0; x < width; ++x) {
      const uint16_t label = labels.voxels[row * width + x];
      if (label == 0) continue;
      ++areas[0][first[0] + label % kBins];
      ++areas[1][first[1] + label % kBins];
      ++areas[2][x * kBins + label % kBins];
    }
  }
  Shape fullest{};
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t middle = labels.shape[axis] / 2;
    std::pair<double, int64_t> best{-1, 0};
    for (int64_t plane = 0; plane < labels.shape[axis]; ++plane) {
      std::pair<double, int64_t> score{0, -std::abs(plane - middle)};
      for (const int64_t area : std::span(&areas[axis][plane * kBins], kBins)) {
        score.first += std::sqrt(area);
      }
      if (score > best) {
        best = score;
        fullest[axis] = plane;
      }
    }
  }
  return fullest;
}

bool has_orientation(const ScanGeometry& geometry) {
  const auto& nifti = geometry.stored.nifti;
  return geometry.reader != ImageReader::kNaturalImage2D && geometry.spacing_file.empty() &&
         geometry.frame.dimensions == 3 &&
         std::abs(determinant(geometry.frame.directions)) > 1e-3 &&
         (!nifti || nifti->qform_code > 0 || nifti->sform_code > 0);
}

struct View {
  const char* title;
  const char* left;
  const char* top;
  int across;  ///< Axes are numbered x, y, z.
  int down;
};

// In a patient, the screen runs against RAS: from right to left, front to back and head to foot.
constexpr std::array<View, 3> kPatientViews{
    {{"axial", "R", "A", 0, 1}, {"coronal", "R", "S", 0, 2}, {"sagittal", "A", "S", 1, 2}}};
constexpr std::array<View, 3> kStoredViews{
    {{"xy", "", "", 0, 1}, {"xz", "", "", 0, 2}, {"yz", "", "", 1, 2}}};

}  // namespace

std::vector<PreviewPlane> choose_planes(const Scan& scan, const LabelMap& labels) {
  const bool oriented = has_orientation(*scan.geometry);
  const AxisMap map = oriented ? itk_map_to_ras(scan.geometry->reoriented_frame()) : AxisMap();
  const Shape& shape = labels.shape;
  const Shape strides{shape[1] * shape[2], shape[2], 1};
  const Shape fullest = fullest_planes(labels);

  std::vector<PreviewPlane> planes;
  for (const View& view : oriented ? kPatientViews : kStoredViews) {
    PreviewPlane& plane = planes.emplace_back(PreviewPlane{view.title, view.left, view.top});
    const auto screen_axis = [&](int world) {
      const int axis = 2 - map.source[world];
      const bool backwards = oriented && !map.reversed[world];
      if (backwards) plane.corner += (shape[axis] - 1) * strides[axis];
      return ScreenAxis{shape[axis], backwards ? -strides[axis] : strides[axis],
                        scan.image.spacing[axis]};
    };
    plane.across = screen_axis(view.across);
    plane.down = screen_axis(view.down);
    const int through = 2 - map.source[3 - view.across - view.down];
    plane.corner += fullest[through] * strides[through];
    plane.slices = shape[through];
    plane.slice = scan.geometry->to_reader.reversed[2 - through] ? plane.slices - fullest[through]
                                                                 : fullest[through] + 1;
    if (shape[through] == 1) {
      if (!oriented) plane.title.clear();
      return {plane};
    }
  }
  return planes;
}

}  // namespace tileseg
