// Turns a volume so that its axes point as nearly as possible right, anterior and superior (RAS),
// by swapping and reversing axes. Nothing is interpolated.
#pragma once

#include <algorithm>

#include "formats/stored_image.h"

namespace tileseg {

/// New axis i (x, y, z) is old axis `source[i]`, run backwards if `reversed[i]`.
struct AxisMap {
  std::array<int, 3> source{0, 1, 2};
  std::array<bool, 3> reversed{};

  bool operator==(const AxisMap&) const = default;
  AxisMap inverse() const;
  /// This map, and `next` after it.
  AxisMap then(const AxisMap& next) const;
  Shape apply(const Shape& shape) const;
  /// `shape` is the old one.
  Frame apply(const Frame& frame, const Shape& shape) const;
  /// `shape` is the old one of the volume in which the box lies.
  Box apply(const Box& box, const Shape& shape) const;

  /// `shape` is the old one. Shares the voxels if nothing changes.
  template <class T>
  Buffer<T> apply(const Buffer<T>& voxels, const Shape& shape) const;
};

// The two libraries agree but for scans tilted by about 45 degrees. Both throw InputError if the
// axes do not span space.
AxisMap itk_map_to_ras(const Frame& frame);
AxisMap nibabel_map_to_ras(const Frame& frame);

/// The map from RAS to the axes of a code such as "LPS", in any letter case. Throws OptionError.
AxisMap map_from_ras(const std::string& code);

/// Where each axis points before `to_ras`, such as "LPS".
std::string orientation_code(const AxisMap& to_ras);

/// "axial", "coronal" or "sagittal": the planes across the last axis of a code in capitals.
std::string plane_name(const std::string& code);

template <class T>
Buffer<T> AxisMap::apply(const Buffer<T>& voxels, const Shape& shape) const {
  if (*this == AxisMap()) return voxels;
  const Shape old_strides{1, shape[2], shape[1] * shape[2]};
  Shape steps{};
  int64_t first = 0;
  for (int axis = 0; axis < 3; ++axis) {
    steps[axis] = old_strides[source[axis]] * (reversed[axis] ? -1 : 1);
    if (reversed[axis]) first -= steps[axis] * (shape[2 - source[axis]] - 1);
  }
  const auto [depth, height, width] = apply(shape);
  Buffer<T> result(voxels.size());
  int64_t next = 0;
  for (int64_t channel = 0; channel < voxels.size(); channel += voxel_count(shape)) {
    for (int64_t row = 0; row < depth * height; ++row) {
      const T* line = &voxels[channel + first + row / height * steps[2] + row % height * steps[1]];
      for (int64_t x = 0; x < width; ++x) result[next++] = line[x * steps[0]];
    }
  }
  return result;
}

/// Gives each axis of `to` the axis of `from` that is most nearly parallel to it. For frames that
/// are tilted against each other, that need not be a permutation.
AxisMap nearest_axes(const Frame& from, const Frame& to);

}  // namespace tileseg
