// A tensor inside the network, with the per-channel work that is still owed on it.
#pragma once

#include <vector>

#include "backends/cpu/kernels/kernels.h"
#include "tileseg/network.h"

namespace tileseg::cpu {

/// Biases, norms and activations never make a pass over the data. They are folded into a scale,
/// a shift and a slope, which the next layer applies as it loads.
class Activation {
 public:
  /// `channels` is the padded number that a voxel occupies.
  Activation(const Kernels& kernels, const Shape& shape, int64_t channels, float* data);

  const Shape& shape() const { return shape_; }
  int64_t channels() const { return channels_; }
  float* data() { return data_; }
  Source source() const { return {data_, channels_, scale_.data(), shift_.data(), slope_}; }
  /// Whether the tensor is too large to be in the cache when the next layer reads it.
  bool exceeds_cache() const;

  /// Announces new data, with only `bias` (which may be empty) owed on it.
  void reset(const Buffer<float>& bias = {});
  /// For a producer that measures as it writes: room for (part, block) moments, all to be filled.
  Moments* moments_for(int64_t parts);

  void instance_norm(const LayerWeights& weights, float epsilon);
  void scale_shift(const LayerWeights& weights);
  void leaky_relu(float slope) { slope_ *= slope; }
  /// Does what is owed, in place, for a reader that cannot.
  void settle();

  void assign_sum(const Activation& first, const Activation& second);
  void assign_average(const Activation& input, const Shape& window);

 private:
  void write_sum(std::span<const Source> sources);
  void measure();

  const Kernels& kernels_;
  Shape shape_;
  int64_t channels_;
  float* data_;
  std::vector<float> scale_;
  std::vector<float> shift_;
  float slope_ = 1;
  std::vector<Moments> moments_;  ///< Of the data as stored, if `measured_`.
  bool measured_ = false;
};

}  // namespace tileseg::cpu
