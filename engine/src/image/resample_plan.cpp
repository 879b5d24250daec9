// Decides how to resample, from the two grids alone.
#include <algorithm>
#include <cmath>
#include <string>

#include "image/resample.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

/// A scan may grow to this many voxels or, if that is more, by this factor.
constexpr double kMostVoxels = 1e11;
constexpr double kMostGrowth = 27;

AxisWeights unchanged(int64_t size) { return axis_weights(Interpolation::kSpline0, size, size); }

/// The axis with the largest spacing, unless another is as coarse.
std::optional<int> single_coarsest_axis(const Spacing& spacing) {
  const auto* coarsest = std::ranges::max_element(spacing);
  if (std::ranges::count(spacing, *coarsest) > 1) return std::nullopt;
  return static_cast<int>(coarsest - spacing.data());
}

}  // namespace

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

Spacing target_spacing(const Pipeline& pipeline, const Spacing& from) {
  Spacing spacing = pipeline.spacing;
  if (pipeline.slicewise) spacing[0] = from[0];
  return spacing;
}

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
    return std::pair(plan.clip && axis == plan.coarse_axis, plan.axes[axis].zoom);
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
    if (voxels >
        std::max(kMostVoxels, kMostGrowth * static_cast<double>(voxel_count(grid.shape)))) {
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
