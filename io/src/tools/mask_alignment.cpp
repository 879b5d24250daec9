#include "tools/mask_alignment.h"

#include <algorithm>
#include <cmath>

#include "files/text.h"
#include "formats/vector3.h"
#include "scan/scan_geometry.h"

namespace tileseg {
namespace {

AxisMap map_between(const Frame& from, const Frame& to) {
  const AxisMap map = nearest_axes(from, to);
  // Grids that are tilted against each other match in no order.
  return std::ranges::is_permutation(map.source, AxisMap().source) ? map : AxisMap();
}

/// Bit i of `corner` chooses the far end of axis i.
Vector3 corner_of(const Frame& frame, const Shape& shape, unsigned corner) {
  Vector3 position = frame.origin;
  for (unsigned axis = 0; axis < 3; ++axis) {
    const auto steps = static_cast<double>((corner >> axis & 1U) * (shape[2 - axis] - 1));
    position = moved(position, frame.directions[axis], frame.spacing[axis] * steps);
  }
  return position;
}

/// Whether every voxel lies less than half a voxel from its counterpart.
bool share_a_grid(const Frame& first, const Frame& second, const Shape& shape) {
  for (unsigned corner = 0; corner < 8; ++corner) {
    const Vector3 gap =
        moved(corner_of(first, shape, corner), corner_of(second, shape, corner), -1);
    // A 2D image has no place across its plane.
    for (int axis = 0; axis < std::min(first.dimensions, second.dimensions); ++axis) {
      const bool near = std::abs(dot(gap, first.directions[axis])) < first.spacing[axis] / 2;
      if (!near) return false;
    }
  }
  return true;
}

std::string place_of(const Frame& frame) {
  return "origin " + triple_text(frame.origin) + ", spacing " + triple_text(frame.spacing) +
         " and axes " + triple_text(frame.directions[0]) + " " + triple_text(frame.directions[1]) +
         " " + triple_text(frame.directions[2]);
}

}  // namespace

LabelMap align_mask(const Mask& reference, const Mask& prediction, bool ignore_geometry) {
  // Stores hold no orientation, but two with a unit both say where their voxels lie.
  const auto is_measured_store = [](const Mask& mask) {
    return mask.geometry->has_ome_spacing &&
           mask.geometry->stored.ome.value_or(OmeGrid()).millimetres > 0;
  };
  const bool placed =
      !ignore_geometry && ((reference.has_orientation && prediction.has_orientation) ||
                           (is_measured_store(reference) && is_measured_store(prediction)));
  const Frame& target = reference.geometry->frame;
  const Frame& source = prediction.geometry->frame;
  const AxisMap map = placed ? map_between(source, target) : AxisMap();
  const LabelMap stored = to_stored_axes(prediction.labels, *prediction.geometry);
  const Shape shape = reference.geometry->stored.shape;
  if (map.apply(stored.shape) != shape) {
    throw InputError(prediction.file.string() + " has " + to_string(map.apply(stored.shape)) +
                     " voxels" + (map == AxisMap() ? "" : " along the reference's axes") +
                     ", but " + reference.file.string() + " has " + to_string(shape) +
                     "; resample one to the other's grid");
  }
  if (placed && !share_a_grid(target, map.apply(source, stored.shape), shape)) {
    throw InputError(prediction.file.string() + " has " + place_of(source) + ", but " +
                     reference.file.string() + " has " + place_of(target) +
                     ", so their voxels lie at different places; resample one to the other's grid "
                     "or, if only a header is wrong, pass `ignore_geometry`");
  }
  return {shape, map.apply(stored.voxels, stored.shape)};
}

}  // namespace tileseg
