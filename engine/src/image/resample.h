// Moves intensities and logits from one grid to another.
#pragma once

#include <optional>

#include "image/axis_weights.h"
#include "image/value_range.h"

namespace tileseg {

struct Grid {
  Shape shape{};
  Spacing spacing{};
};

/// One resampling, decided for two grids.
struct ResamplePlan {
  std::array<AxisWeights, 3> axes;
  /// The axis that is resampled apart, after the other two.
  std::optional<int> coarse_axis;
  /// Whether values are clipped to the input's range: that of each slice if an axis is apart,
  /// and then before that axis is resampled.
  bool clip = false;

  Shape input_shape() const;
  Shape output_shape() const;
  /// Whether each output is a blend of at most two neighbours along every axis.
  bool is_local() const;
  /// This plan with every axis but `axis` left alone, on the output of without_axis(axis).
  ResamplePlan only_axis(int axis) const;
  ResamplePlan without_axis(int axis) const;

  static ResamplePlan identity(const Shape& shape);
};

/// The axes that change, in the order of their passes: what shrinks most goes first, so that
/// intermediates stay small. An axis that must wait for clipping goes last.
std::vector<int> pass_order(const ResamplePlan& plan);

/// The axis that is resampled apart between grids of these spacings, if any is.
std::optional<int> axis_apart(const Resampling& how, const Spacing& from, const Spacing& to);

/// The spacing of the network's grid for a scan with the spacing `from`, along the model's axes.
Spacing target_spacing(const Pipeline& pipeline, const Spacing& from);

/// The shape that covers `grid` at another spacing.
Shape shape_at_spacing(const Grid& grid, const Spacing& spacing);

ResamplePlan plan_resampling(const Resampling& how, const Grid& from, const Grid& to);

/// Resamples one dense channel. `output` must not overlap `input`, which keeps its values and is
/// let go of as soon as it has been read.
void resample(const ResamplePlan& plan, Buffer<float> input, float* output);

/// Resamples a part of a channel, which it may change. If the plan clips, `ranges` are those of the
/// whole channel: one for each of the part's slices across an axis apart, or else a single one.
Buffer<float> resample_excerpt(const ResamplePlan& plan, Buffer<float> input,
                               const std::vector<ValueRange>& ranges);

/// The most that resample() holds at once, with its input and output.
int64_t resampling_bytes(const ResamplePlan& plan);

}  // namespace tileseg
