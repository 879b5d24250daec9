// Resampling along one axis, as a banded matrix. Every method that nnU-Net offers is separable.
#pragma once

#include <vector>

#include "tileseg/model.h"

namespace tileseg {

/// output[i] = sum over t < taps of weight(i, t) * input[first[i] + t]. `first` never decreases.
struct AxisWeights {
  int64_t input_size = 0;
  int64_t taps = 1;
  std::vector<int64_t> first;
  std::vector<double> weights;
  /// The ratio of the output's size to the input's. An excerpt keeps that of the whole axis.
  double zoom = 1;

  int64_t output_size() const { return std::ssize(first); }
  double weight(int64_t output, int64_t tap) const { return weights[output * taps + tap]; }
  /// Two weights for each output, for an axis of one tap or two.
  std::vector<float> weight_pairs() const;
  /// No method changes values when it keeps the size.
  bool is_identity() const { return zoom == 1 && input_size == output_size(); }
};

/// Voxels are cells whose outer edges line up on both grids; beyond them, the edge value repeats.
AxisWeights axis_weights(Interpolation method, int64_t input_size, int64_t output_size);

/// Evaluates a spline of an order from 2 to 5 at ascending `places`, where input i lies at i.
AxisWeights spline_weights(int order, int64_t input_size, const std::vector<double>& places);

}  // namespace tileseg
