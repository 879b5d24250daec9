// Arithmetic on boxes of voxels.
#pragma once

#include <algorithm>

#include "support/parallel.h"
#include "tileseg/volume.h"

namespace tileseg {

/// The result has no voxels if the boxes do not meet.
inline Box intersection(const Box& first, const Box& second) {
  Box common;
  for (int axis = 0; axis < 3; ++axis) {
    common.origin[axis] = std::max(first.origin[axis], second.origin[axis]);
    const int64_t end =
        std::min(first.origin[axis] + first.shape[axis], second.origin[axis] + second.shape[axis]);
    common.shape[axis] = std::max<int64_t>(0, end - common.origin[axis]);
  }
  return common;
}

/// Returns the smallest box that holds both. One without voxels does not count.
inline Box enclosing(const Box& first, const Box& second) {
  if (voxel_count(first.shape) == 0) return second;
  if (voxel_count(second.shape) == 0) return first;
  Box both;
  for (int axis = 0; axis < 3; ++axis) {
    both.origin[axis] = std::min(first.origin[axis], second.origin[axis]);
    both.shape[axis] =
        std::max(first.origin[axis] + first.shape[axis], second.origin[axis] + second.shape[axis]) -
        both.origin[axis];
  }
  return both;
}

/// Returns `box` as it is counted from the corner of `frame`.
inline Box relative_to(Box box, const Box& frame) {
  for (int axis = 0; axis < 3; ++axis) box.origin[axis] -= frame.origin[axis];
  return box;
}

/// Returns the index of a voxel among those of `frame`.
inline int64_t offset_in(const Box& frame, const Shape& voxel) {
  return ((voxel[0] - frame.origin[0]) * frame.shape[1] + voxel[1] - frame.origin[1]) *
             frame.shape[2] +
         voxel[2] - frame.origin[2];
}

/// Calls `visit(in_first, in_second, length)` for each row of voxels that two boxes share.
template <class Visit>
void for_each_shared_row(const Box& first, const Box& second, Visit visit) {
  const Box common = intersection(first, second);
  for (int64_t row = 0; common.shape[2] > 0 && row < common.shape[0] * common.shape[1]; ++row) {
    const Shape start{common.origin[0] + row / common.shape[1],
                      common.origin[1] + row % common.shape[1], common.origin[2]};
    visit(offset_in(first, start), offset_in(second, start), common.shape[2]);
  }
}

/// Copies the voxels that two boxes share from the one's array to the other's.
template <class From, class To>
void copy_shared(const From* from, const Box& from_box, To* to, const Box& to_box) {
  for_each_shared_row(from_box, to_box, [&](int64_t source, int64_t target, int64_t length) {
    std::copy_n(from + source, length, to + target);
  });
}

/// A region that is cut into cells from its corner on. Those at the far edges may be smaller.
class Cells {
 public:
  Cells(const Box& region, const Shape& cell) : region_(region), cell_(cell) {
    for (int axis = 0; axis < 3; ++axis) counts_[axis] = ceil_div(region.shape[axis], cell[axis]);
  }

  const Box& region() const { return region_; }
  int64_t count() const { return voxel_count(counts_); }
  /// Cells count along x first.
  Box operator[](int64_t index) const {
    Box cell{region_.origin, cell_};
    for (int axis = 2; axis >= 0; index /= counts_[axis--])
      cell.origin[axis] += index % counts_[axis] * cell_[axis];
    return intersection(cell, region_);
  }
  /// Returns the index of the cell that holds a voxel.
  int64_t index_of(Shape voxel) const {
    for (int axis = 0; axis < 3; ++axis)
      voxel[axis] = (voxel[axis] - region_.origin[axis]) / cell_[axis];
    return offset_in({{}, counts_}, voxel);
  }
  /// Returns those of the cells that meet a box within the region.
  Cells meeting(Box box) const {
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t before = (box.origin[axis] - region_.origin[axis]) % cell_[axis];
      box.origin[axis] -= before;
      box.shape[axis] = ceil_div(box.shape[axis] + before, cell_[axis]) * cell_[axis];
    }
    return {intersection(box, region_), cell_};
  }

 private:
  Box region_;
  Shape cell_;
  Shape counts_{};
};

}  // namespace tileseg
