#include "image/resample.h"

#include <algorithm>

#include "support/parallel.h"

namespace tileseg {
namespace {

/// output[x] = sum over t of weights[t] * input[t * stride + x], for x below `count`.
void blend_lines(const float* input, int64_t stride, std::span<const float> weights, int64_t count,
                 float* output) {
  constexpr int64_t kLanes = 32;  // as many sums as stay in registers
  int64_t x = 0;
  for (; x + kLanes <= count; x += kLanes) {
    std::array<float, kLanes> sums{};
    for (int64_t t = 0; t < std::ssize(weights); ++t) {
#pragma GCC unroll 32
      for (int64_t i = 0; i < kLanes; ++i) sums[i] += weights[t] * input[t * stride + x + i];
    }
    std::ranges::copy(sums, output + x);
  }
  std::fill(output + x, output + count, 0.0F);
  for (int64_t t = 0; t < std::ssize(weights); ++t) {
    for (int64_t i = x; i < count; ++i) output[i] += weights[t] * input[t * stride + i];
  }
}

float dot(std::span<const float> weights, const float* input) {
  float sum = 0;
  const float* factors = weights.data();
#pragma omp simd reduction(+ : sum)
  for (size_t t = 0; t < weights.size(); ++t) sum += factors[t] * input[t];
  return sum;
}

void resample_axis(const AxisWeights& along, int axis, const Shape& input_shape, const float* input,
                   float* output) {
  const std::vector<float> weights(along.weights.begin(), along.weights.end());
  const auto row = [&](int64_t i) {
    return std::span(weights).subspan(i * along.taps, along.taps);
  };
  int64_t outer = 1;
  int64_t inner = 1;
  for (int other = 0; other < 3; ++other) {
    if (other != axis) (other < axis ? outer : inner) *= input_shape[other];
  }
  // A strip of every line at a time, so that the inputs of one output are in cache for the next.
  constexpr int64_t kStrip = 1024;
  const int64_t strips = ceil_div(inner, kStrip);
  parallel_for(outer * strips, [&](int64_t item, int) {
    const int64_t offset = item % strips * kStrip;
    const float* source = input + item / strips * along.input_size * inner + offset;
    float* target = output + item / strips * along.output_size() * inner + offset;
    for (int64_t i = 0; i < along.output_size(); ++i) {
      if (inner == 1) {
        target[i] = dot(row(i), source + along.first[i]);
      } else {
        blend_lines(source + along.first[i] * inner, inner, row(i),
                    std::min(kStrip, inner - offset), target + i * inner);
      }
    }
  });
}

/// Calls `visit(values, slice)` for runs of values that lie in one slice across `axis`.
template <class T, class Visit>
void for_each_run(T* data, const Shape& shape, int axis, Visit visit) {
  constexpr int64_t kColumns = 16;
  parallel_blocks(shape[axis], axis == 2 ? kColumns : 1, [&](int64_t, int64_t begin, int64_t end) {
    if (axis == 0) {
      visit(std::span(data + begin * shape[1] * shape[2], shape[1] * shape[2]), begin);
    } else if (axis == 1) {
      for (int64_t z = 0; z < shape[0]; ++z) {
        visit(std::span(data + (z * shape[1] + begin) * shape[2], shape[2]), begin);
      }
    } else {
      for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
        for (int64_t x = begin; x < end; ++x) visit(std::span(data + row * shape[2] + x, 1), x);
      }
    }
  });
}

/// The range of each slice across the axis apart; without one, the whole range as one entry.
std::vector<ValueRange> ranges_of(const ResamplePlan& plan, const float* input) {
  const int axis = plan.coarse_axis.value_or(0);
  std::vector<ValueRange> ranges(plan.input_shape()[axis]);
  for_each_run(input, plan.input_shape(), axis, [&](std::span<const float> values, int64_t slice) {
    ranges[slice].include(ValueRange::of(values));
  });
  if (plan.coarse_axis) return ranges;
  ValueRange whole;
  for (const ValueRange& range : ranges) whole.include(range);
  return {whole};
}

void clip(float* data, const Shape& shape, int axis, const std::vector<ValueRange>& ranges) {
  for_each_run(data, shape, axis, [&](std::span<float> values, int64_t slice) {
    const ValueRange range = ranges[ranges.size() == 1 ? 0 : slice];
    for (float& value : values) value = range.clamp(value);
  });
}

/// The last pass writes to `output` unless that is null. Without any pass, the input is returned.
Buffer<float> run_passes(const ResamplePlan& plan, Buffer<float> input,
                         const std::vector<ValueRange>& ranges, float* output) {
  const std::vector<int> order = pass_order(plan);
  Shape shape = plan.input_shape();
  for (const int axis : order) {
    if (plan.clip && axis == plan.coarse_axis) clip(input.data(), shape, axis, ranges);
    const Shape input_shape = shape;
    shape[axis] = plan.axes[axis].output_size();
    Buffer<float> next = axis == order.back() && output != nullptr
                             ? Buffer<float>(std::span(output, voxel_count(shape)))
                             : Buffer<float>(voxel_count(shape));
    resample_axis(plan.axes[axis], axis, input_shape, input.data(), next.data());
    input = std::move(next);
  }
  if (plan.clip && !order.empty() && order.back() != plan.coarse_axis) {
    clip(input.data(), shape, plan.coarse_axis.value_or(0), ranges);
  }
  return input;
}

}  // namespace

void resample(const ResamplePlan& plan, Buffer<float> input, float* output) {
  const auto ranges = plan.clip ? ranges_of(plan, input.data()) : std::vector<ValueRange>();
  const Buffer<float> result = run_passes(plan, std::move(input), ranges, output);
  if (result.data() != output) std::ranges::copy(result, output);
}

Buffer<float> resample_excerpt(const ResamplePlan& plan, Buffer<float> input,
                               const std::vector<ValueRange>& ranges) {
  return run_passes(plan, std::move(input), ranges, nullptr);
}

}  // namespace tileseg
