#include "image/normalize.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "support/parallel.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

constexpr int64_t kBlockSize = int64_t{1} << 16U;
constexpr double kSmallestDivisor = 1e-8;

/// The sum of `term(value)` over the masked voxels.
template <class Term>
double masked_sum(std::span<const float> values, const uint8_t* mask, Term term) {
  std::vector<double> sums(ceil_div(std::ssize(values), kBlockSize));
  parallel_blocks(std::ssize(values), kBlockSize, [&](int64_t block, int64_t begin, int64_t end) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = begin; i < end; ++i) {
      sum += mask == nullptr || mask[i] != 0 ? term(values[i]) : 0.0;
    }
    sums[block] = sum;
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void standardize(std::span<float> values, const uint8_t* mask, double offset, double divisor,
                 ValueRange clip = ValueRange::everything()) {
  const auto subtrahend = static_cast<float>(offset);
  const auto denominator = static_cast<float>(std::max(divisor, kSmallestDivisor));
  parallel_blocks(std::ssize(values), kBlockSize, [=](int64_t, int64_t begin, int64_t end) {
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) {
      if (mask == nullptr || mask[i] != 0) {
        values[i] = (clip.clamp(values[i]) - subtrahend) / denominator;
      }
    }
  });
}

/// Measures only what the scheme needs.
ChannelStatistics measure(std::span<const float> values, const Normalization& how,
                          const uint8_t* mask) {
  using enum Normalization::Scheme;
  if (how.scheme == kRescaleTo01 || how.scheme == kRgbTo01)
    return {.range = ValueRange::of(values)};
  if (how.scheme != kZScore) return {};
  const double count = masked_sum(values, mask, [](double) { return 1.0; });
  if (count == 0) return {};
  const double mean = masked_sum(values, mask, [](double value) { return value; }) / count;
  const double squares =
      masked_sum(values, mask, [mean](double value) { return (value - mean) * (value - mean); });
  return {static_cast<int64_t>(count), mean, std::sqrt(squares / count)};
}

}  // namespace

void normalize(std::span<float> values, const Normalization& how, const uint8_t* mask) {
  normalize(values, how, mask, measure(values, how, mask));
}

void normalize(std::span<float> values, const Normalization& how, const uint8_t* mask,
               const ChannelStatistics& whole) {
  const ValueRange& range = whole.range;
  switch (how.scheme) {
    case Normalization::Scheme::kNone:
      break;
    case Normalization::Scheme::kZScore:
      if (whole.count > 0) standardize(values, mask, whole.mean, whole.deviation);
      break;
    case Normalization::Scheme::kCt:
      standardize(values, nullptr, how.mean, how.deviation,
                  {static_cast<float>(how.lower), static_cast<float>(how.upper)});
      break;
    case Normalization::Scheme::kRescaleTo01:
      standardize(values, nullptr, range.lowest, range.highest - range.lowest);
      break;
    case Normalization::Scheme::kRgbTo01:
      if (range.lowest < 0 || range.highest > 255) {
        throw InputError("the model takes 8-bit colour values from 0 to 255, but they range from " +
                         std::to_string(range.lowest) + " to " + std::to_string(range.highest));
      }
      standardize(values, nullptr, 0, 255);
      break;
  }
}

}  // namespace tileseg
