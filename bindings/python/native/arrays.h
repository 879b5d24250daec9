// NumPy arrays over tileseg's buffers, without copies.
#pragma once

#include <nanobind/ndarray.h>

#include <vector>

#include "tileseg/volume.h"

namespace tileseg::python {

namespace nb = nanobind;

template <class T, size_t Axes>
using InputArray = nb::ndarray<const T, nb::ndim<Axes>, nb::c_contig, nb::device::cpu>;
using OutputArray = nb::ndarray<nb::numpy>;

/// The last three axes.
template <class Array>
Shape shape_of(const Array& array) {
  const int64_t* end = array.shape_ptr() + array.ndim();
  return {end[-3], end[-2], end[-1]};
}

/// The array must outlive the image.
inline Image borrow_image(const InputArray<float, 4>& array, const Spacing& spacing) {
  return make_image(array.data(), shape_of(array), spacing, array.shape_ptr()[0]);
}

inline LabelMap borrow_labels(const InputArray<uint16_t, 3>& array) {
  return {shape_of(array),
          Buffer<uint16_t>(std::span(const_cast<uint16_t*>(array.data()), array.size()))};
}

/// Of elements `As`, with a first axis of `channels` unless that is 0.
template <class As, class T>
OutputArray to_array(Buffer<T> values, const Shape& shape, int64_t channels = 0) {
  std::vector<size_t> sizes(shape.begin(), shape.end());
  if (channels > 0) sizes.insert(sizes.begin(), channels);
  T* data = values.data();
  const nb::capsule owner(new Buffer<T>(std::move(values)),
                          [](void* kept) noexcept { delete static_cast<Buffer<T>*>(kept); });
  return {data, sizes.size(), sizes.data(), owner, nullptr, nb::dtype<As>()};
}

}  // namespace tileseg::python
