// The kernel that resamples one plane of logits to the scan's grid and chooses its labels.
#pragma once

#include <cmath>

#include "backends/cuda/kernels/common.h"

namespace tileseg::cuda {

/// A thread takes one voxel of the result. Strides are in elements.
struct Finish {
  struct Axis {
    int size = 0;                    ///< Of the result.
    const int64_t* first = nullptr;  ///< For each output, its first input,
    const float* weights = nullptr;  ///< and two weights.
    int64_t stride = 0;              ///< Of the logits.
    int64_t second = 0;              ///< From the first input to the second; 0 if there is none.
    int64_t label_stride = 0;
    int64_t probability_stride = 0;
  };

  const float* lower = nullptr;  ///< Classes are contiguous.
  const float* upper = nullptr;
  float lower_weight = 0;
  float upper_weight = 0;
  Axis y;
  Axis x;
  int classes = 0;
  const int16_t* region_labels = nullptr;  ///< Null for plain classes.
  int16_t* labels = nullptr;
  float* probabilities = nullptr;  ///< May be null.
  int64_t class_stride = 0;
  int* not_finite = nullptr;  ///< Set to 1, by any number of threads, if a logit is not finite.

  int blocks() const { return blocks_for(y.size * x.size); }

  /// The logits of one voxel of the result.
  struct Logits {
    const Finish& job;
    int64_t corner;
    std::array<float, 4> weights;

    TILESEG_PORTABLE float at(int64_t offset) const {
      return job.lower_weight * job.lower[corner + offset] +
             job.upper_weight * job.upper[corner + offset];
    }
    TILESEG_PORTABLE float operator()(int output) const {
      return weights[0] * at(output) + weights[1] * at(job.x.second + output) +
             weights[2] * at(job.y.second + output) +
             weights[3] * at(job.y.second + job.x.second + output);
    }
  };

  TILESEG_PORTABLE void write_probabilities(const Logits& logits, float largest,
                                            float* target) const {
    float total = 0;
    for (int output = 0; output < classes; ++output) {
      const float value = region_labels != nullptr ? 1 / (1 + std::exp(-logits(output)))
                                                   : std::exp(logits(output) - largest);
      target[output * class_stride] = value;
      total += value;
    }
    if (region_labels != nullptr) return;
    for (int output = 0; output < classes; ++output) target[output * class_stride] /= total;
  }

  template <class T>
  TILESEG_PORTABLE void run(const Thread& thread) const {
    const int row = thread.item() / x.size;
    const int column = thread.item() % x.size;
    if (row >= y.size) return;
    const float* down = y.weights + 2 * row;
    const float* across = x.weights + 2 * column;
    const Logits logits{
        *this,
        y.first[row] * y.stride + x.first[column] * x.stride,
        {down[0] * across[0], down[0] * across[1], down[1] * across[0], down[1] * across[1]}};
    float largest = -INFINITY;
    int label = 0;
    bool finite = true;
    for (int output = 0; output < classes; ++output) {
      const float logit = logits(output);
      finite = finite && std::isfinite(logit);
      if (region_labels != nullptr) {
        if (logit > 0) label = region_labels[output];
      } else if (logit > largest) {
        largest = logit;
        label = output;
      }
    }
    if (!finite) *not_finite = 1;
    labels[row * y.label_stride + column * x.label_stride] = static_cast<int16_t>(label);
    if (probabilities == nullptr) return;
    write_probabilities(logits, largest,
                        probabilities + row * y.probability_stride + column * x.probability_stride);
  }
};

}  // namespace tileseg::cuda
