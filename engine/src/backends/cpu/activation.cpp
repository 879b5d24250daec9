#include "backends/cpu/activation.h"

#include <algorithm>
#include <cmath>

#include "support/parallel.h"

namespace tileseg::cpu {
namespace {

/// Floats in one piece of a pass over a tensor: it stays in the first-level cache.
constexpr int64_t kPieceSize = 8192;

}  // namespace

Activation::Activation(const Kernels& kernels, const Shape& shape, int64_t channels, float* data)
    : kernels_(kernels),
      shape_(shape),
      channels_(channels),
      data_(data),
      scale_(channels, 1),
      shift_(channels) {}

bool Activation::exceeds_cache() const {
  constexpr int64_t kCacheFloats = int64_t{6} << 20U;
  return voxel_count(shape_) * channels_ > kCacheFloats;
}

void Activation::reset(const Buffer<float>& bias) {
  std::ranges::fill(scale_, 1.0F);
  std::fill(std::ranges::copy(bias, shift_.begin()).out, shift_.end(), 0.0F);
  slope_ = 1;
  measured_ = false;
}

Moments* Activation::moments_for(int64_t parts) {
  moments_.resize(parts * block_count(channels_));
  measured_ = true;
  return moments_.data();
}

void Activation::measure() {
  const int64_t voxels = voxel_count(shape_);
  const int64_t piece = ceil_div(kPieceSize, channels_);
  Moments* moments = moments_for(ceil_div(voxels, piece));
  parallel_blocks(voxels, piece, [&](int64_t part, int64_t begin, int64_t end) {
    kernels_.measure(data_ + begin * channels_, end - begin, channels_,
                     moments + part * block_count(channels_));
  });
}

void Activation::instance_norm(const LayerWeights& weights, float epsilon) {
  if (slope_ != 1) settle();
  if (!measured_) measure();
  const int64_t blocks = block_count(channels_);
  const auto voxels = static_cast<double>(voxel_count(shape_));
  // The parts are merged in a fixed order, so the result does not depend on the threads.
  parallel_for(blocks, [&](int64_t block, int) {
    const std::array<float, kBlock> origin = moments_[block].pivot;
    std::array<double, kBlock> sums{};
    std::array<double, kBlock> squares{};
    for (int64_t i = block; i < std::ssize(moments_); i += blocks) {
      const Moments& part = moments_[i];
      const auto count = static_cast<double>(part.count);
      for (int64_t lane = 0; lane < kBlock; ++lane) {
        const double offset = double{part.pivot[lane]} - origin[lane];
        sums[lane] += part.sum[lane] + count * offset;
        squares[lane] += part.squares[lane] + offset * (2.0 * part.sum[lane] + count * offset);
      }
    }
    for (int64_t lane = 0; lane < kBlock; ++lane) {
      const int64_t channel = block * kBlock + lane;
      const double offset = sums[lane] / voxels;
      const double variance = std::max(squares[lane] / voxels - offset * offset, 0.0);
      // A shift that was owed cancels against the mean.
      const double owed = scale_[channel];
      const bool affine = channel < weights.weight.size();
      const double gain = affine ? weights.weight[channel] : 1.0;
      const double bias = affine ? weights.bias[channel] : 0.0;
      // Squares that overflowed must show in the logits, not become a scale of 0.
      const double scale = std::isfinite(variance)
                               ? gain * owed / std::sqrt(owed * owed * variance + epsilon)
                               : std::nan("");
      scale_[channel] = static_cast<float>(scale);
      shift_[channel] = static_cast<float>(bias - scale * (origin[lane] + offset));
    }
  });
}

void Activation::scale_shift(const LayerWeights& weights) {
  if (slope_ != 1) settle();
  for (int64_t channel = 0; channel < weights.weight.size(); ++channel) {
    scale_[channel] *= weights.weight[channel];
    shift_[channel] = shift_[channel] * weights.weight[channel] + weights.bias[channel];
  }
}

void Activation::write_sum(std::span<const Source> sources) {
  parallel_blocks(voxel_count(shape_), ceil_div(kPieceSize, channels_),
                  [&](int64_t, int64_t begin, int64_t end) {
                    const std::array pieces{sources.front().from_voxel(begin),
                                            sources.back().from_voxel(begin)};
                    kernels_.sum_sources(std::span(pieces).first(sources.size()), end - begin, 1, 1,
                                         data_ + begin * channels_);
                  });
  reset();
}

void Activation::settle() {
  const bool settled = slope_ == 1 && std::ranges::count(scale_, 1.0F) == channels_ &&
                       std::ranges::count(shift_, 0.0F) == channels_;
  if (!settled) write_sum(std::array{source()});
}

void Activation::assign_sum(const Activation& first, const Activation& second) {
  write_sum(std::array{first.source(), second.source()});
}

void Activation::assign_average(const Activation& input, const Shape& window) {
  parallel_for(shape_[0] * shape_[1], [&](int64_t line, int) {
    std::vector<Source> corners;
    for (int64_t i = 0; i < window[0] * window[1]; ++i) {
      const int64_t z = line / shape_[1] * window[0] + i / window[1];
      const int64_t y = line % shape_[1] * window[1] + i % window[1];
      for (int64_t x = 0; x < window[2]; ++x) {
        corners.push_back(
            input.source().from_voxel((z * input.shape_[1] + y) * input.shape_[2] + x));
      }
    }
    kernels_.sum_sources(corners, shape_[2], window[2], 1 / static_cast<float>(corners.size()),
                         data_ + line * shape_[2] * channels_);
  });
  reset();
}

}  // namespace tileseg::cpu
