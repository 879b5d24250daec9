// A window onto a volume whose axes may be permuted or cropped.
#pragma once

#include "support/parallel.h"
#include "tileseg/volume.h"

namespace tileseg {

/// Element i of the result is values[order[i]].
template <class T>
constexpr std::array<T, 3> permute(const std::array<T, 3>& values,
                                   const std::array<int, 3>& order) {
  return {values[order[0]], values[order[1]], values[order[2]]};
}

/// The order that undoes `order`.
constexpr std::array<int, 3> inverse(const std::array<int, 3>& order) {
  std::array<int, 3> result{};
  for (int axis = 0; axis < 3; ++axis) result[order[axis]] = axis;
  return result;
}

template <class T>
struct Strided {
  T* data = nullptr;
  Shape shape{};
  Shape strides{};  ///< In elements.

  static Strided dense(T* data, const Shape& shape) {
    return {data, shape, {shape[1] * shape[2], shape[2], 1}};
  }

  T& at(int64_t z, int64_t y, int64_t x) const {
    return data[z * strides[0] + y * strides[1] + x * strides[2]];
  }

  /// Axis i of the result is axis order[i] of this.
  Strided permuted(const std::array<int, 3>& order) const {
    return {data, permute(shape, order), permute(strides, order)};
  }

  Strided cropped(const Box& box) const {
    return {&at(box.origin[0], box.origin[1], box.origin[2]), box.shape, strides};
  }

  /// Writes the window densely to `target`, converting each element.
  template <class U>
  void copy_to(U* target) const {
    parallel_for(shape[0] * shape[1], [&](int64_t row, int) {
      const T* source = &at(row / shape[1], row % shape[1], 0);
      const int64_t step = strides[2];
      U* line = target + row * shape[2];
      for (int64_t x = 0, width = shape[2]; x < width; ++x) line[x] = source[x * step];
    });
  }
};

}  // namespace tileseg
