#include "image/resample.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "image/value_range.h"
#include "support/parallel.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

constexpr double kMostVoxels = 1e11;

AxisWeights unchanged(int64_t size) { return axis_weights(Interpolation::kSpline0, size, size); }

/// The axis with the largest spacing, unless another is as coarse.
std::optional<int> single_coarsest_axis(const Spacing& spacing) {
  const auto* coarsest = std::ranges::max_element(spacing);
  if (std::ranges::count(spacing, *coarsest) > 1) return std::nullopt;
  return static_cast<int>(coarsest - spacing.data());
}

std::optional<int> axis_apart(const Resampling& how, const Spacing& from, const Spacing& to) {
  if (how.separate_coarse_axis) {
    return *how.separate_coarse_axis ? single_coarsest_axis(from) : std::nullopt;
  }
  for (const Spacing& spacing : {from, to}) {
    if (std::ranges::max(spacing) / std::ranges::min(spacing) > how.anisotropy_threshold) {
      return single_coarsest_axis(spacing);
    }
  }
  return std::nullopt;
}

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

}  // namespace

Shape ResamplePlan::input_shape() const {
  return {axes[0].input_size, axes[1].input_size, axes[2].input_size};
}

Shape ResamplePlan::output_shape() const {
  return {axes[0].output_size(), axes[1].output_size(), axes[2].output_size()};
}

bool ResamplePlan::is_local() const {
  return !clip && std::ranges::all_of(axes, [](const AxisWeights& axis) { return axis.taps <= 2; });
}

ResamplePlan ResamplePlan::only_axis(int axis) const {
  ResamplePlan result = identity(output_shape());
  result.axes[axis] = axes[axis];
  return result;
}

ResamplePlan ResamplePlan::without_axis(int axis) const {
  ResamplePlan result = *this;
  result.axes[axis] = unchanged(axes[axis].input_size);
  return result;
}

ResamplePlan ResamplePlan::identity(const Shape& shape) {
  return {{unchanged(shape[0]), unchanged(shape[1]), unchanged(shape[2])}, std::nullopt, false};
}

std::vector<int> pass_order(const ResamplePlan& plan) {
  std::vector<int> order;
  for (int axis = 0; axis < 3; ++axis) {
    if (!plan.axes[axis].is_identity()) order.push_back(axis);
  }
  std::ranges::stable_sort(order, {}, [&](int axis) {
    return std::pair(plan.clip && axis == plan.coarse_axis,
                     static_cast<double>(plan.axes[axis].output_size()) /
                         static_cast<double>(plan.axes[axis].input_size));
  });
  return order;
}

Shape shape_at_spacing(const Grid& grid, const Spacing& spacing) {
  Shape shape{};
  double voxels = 1;
  for (int axis = 0; axis < 3; ++axis) {
    // nearbyint rounds half to even, as Python does. A thin scan keeps one plane.
    const double size = std::max(1.0, std::nearbyint(grid.spacing[axis] / spacing[axis] *
                                                     static_cast<double>(grid.shape[axis])));
    voxels *= size;
    if (voxels > kMostVoxels) {
      throw InputError("at the model's spacing of " + std::to_string(spacing[axis]) +
                       " the scan would have over 10^11 voxels; is its spacing of " +
                       std::to_string(grid.spacing[axis]) + " in the right unit?");
    }
    shape[axis] = static_cast<int64_t>(size);
  }
  return shape;
}

ResamplePlan plan_resampling(const Resampling& how, const Grid& from, const Grid& to) {
  if (from.shape == to.shape) return ResamplePlan::identity(from.shape);
  if (!how.enabled) {
    throw InputError("the plans turn off one resampling but not the others, so " +
                     to_string(from.shape) + " voxels cannot become " + to_string(to.shape));
  }
  ResamplePlan plan;
  plan.coarse_axis = axis_apart(how, from.spacing, to.spacing);
  const Interpolation method = plan.coarse_axis ? how.fine_axes : how.all_axes;
  for (int axis = 0; axis < 3; ++axis) {
    plan.axes[axis] = axis_weights(axis == plan.coarse_axis ? how.coarse_axis : method,
                                   from.shape[axis], to.shape[axis]);
  }
  // scikit-image clips every order, but only these can overshoot.
  plan.clip = method >= Interpolation::kSpline2 && method <= Interpolation::kSpline5;
  return plan;
}

void resample(const ResamplePlan& plan, Buffer<float> input, float* output) {
  const std::vector<int> order = pass_order(plan);
  if (order.empty()) std::ranges::copy(input, output);
  const auto ranges = plan.clip ? ranges_of(plan, input.data()) : std::vector<ValueRange>();
  Shape shape = plan.input_shape();
  for (const int axis : order) {
    if (plan.clip && axis == plan.coarse_axis) clip(input.data(), shape, axis, ranges);
    const Shape input_shape = shape;
    shape[axis] = plan.axes[axis].output_size();
    Buffer<float> next = axis == order.back() ? Buffer<float>(std::span(output, voxel_count(shape)))
                                              : Buffer<float>(voxel_count(shape));
    resample_axis(plan.axes[axis], axis, input_shape, input.data(), next.data());
    input = std::move(next);
  }
  if (plan.clip && !order.empty() && order.back() != plan.coarse_axis) {
    clip(output, shape, plan.coarse_axis.value_or(0), ranges);
  }
}

int64_t resampling_bytes(const ResamplePlan& plan) {
  Shape shape = plan.input_shape();
  int64_t most = voxel_count(shape);
  for (const int axis : pass_order(plan)) {
    const int64_t before = voxel_count(shape);
    shape[axis] = plan.axes[axis].output_size();
    most = std::max(most, before + voxel_count(shape));
  }
  return most * int64_t{sizeof(float)};
}

}  // namespace tileseg
