#include "task/steps/step_run.h"

#include <cmath>

#include "files/text.h"
#include "labels/morphology.h"
#include "labels/pieces.h"
#include "support/boxes.h"
#include "task/steps/step_costs.h"
#include "task/steps/zoom.h"

namespace tileseg {
namespace {

LabelMap blank_labels(const Shape& shape) {
  LabelMap labels{shape, Buffer<uint16_t>(voxel_count(shape))};
  std::ranges::fill(labels.voxels, 0);
  return labels;
}

/// A table that is 1 for these labels, and 0 for all others.
Labels membership(const Labels& labels) {
  Labels table(kLabelValues);
  for (const uint16_t label : labels) table[label] = 1;
  return table;
}

/// Renumbers labels by `values`, and paints those that do not become 0 over `target`.
void paint(std::span<const uint16_t> labels, Labels values, uint16_t* target) {
  values.resize(kLabelValues);
  for (size_t i = 0; i < labels.size(); ++i) {
    if (const uint16_t value = values[labels[i]]; value != 0) target[i] = value;
  }
}

/// The box around the labels, widened by the margin. It is empty if none of them occurs.
Box box_around(const LabelMap& mask, const CropStep& step, const Spacing& spacing) {
  const Labels is_wanted = membership(step.labels);
  const auto [depth, height, width] = mask.shape;
  Shape low = mask.shape;
  Shape high{};
  for (int64_t row = 0; row < depth * height; ++row) {
    for (int64_t x = 0; x < width; ++x) {
      if (is_wanted[mask.voxels[row * width + x]] == 0) continue;
      const Shape at{row / height, row % height, x};
      for (int axis = 0; axis < 3; ++axis) {
        low[axis] = std::min(low[axis], at[axis]);
        high[axis] = std::max(high[axis], at[axis] + 1);
      }
    }
  }
  Box box;
  for (int axis = 0; axis < 3 && high[0] > 0; ++axis) {
    const auto margin = static_cast<int64_t>(
        std::min(step.margin_mm / spacing[axis], static_cast<double>(mask.shape[axis])));
    box.origin[axis] = std::max<int64_t>(0, low[axis] - margin);
    box.shape[axis] = std::min(mask.shape[axis], high[axis] + margin) - box.origin[axis];
  }
  return box;
}

Image cut_out(const Image& image, const Box& box) {
  const int64_t voxels = voxel_count(box.shape);
  Image part{image.channels, box.shape, image.spacing, Buffer<float>(image.channels * voxels)};
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    for_each_shared_row(box, {{}, image.shape},
                        [&](int64_t in_box, int64_t in_image, int64_t /*length*/) {
                          std::copy_n(&image.voxels[channel * voxel_count(image.shape) + in_image],
                                      box.shape[2], &part.voxels[channel * voxels + in_box]);
                        });
  }
  return part;
}

LabelMap pasted(const LabelMap& labels, const Shape& origin, const Shape& shape) {
  LabelMap whole = blank_labels(shape);
  for_each_shared_row({origin, labels.shape}, {{}, shape},
                      [&](int64_t in_box, int64_t in_whole, int64_t /*length*/) {
                        std::copy_n(&labels.voxels[in_box], labels.shape[2],
                                    &whole.voxels[in_whole]);
                      });
  return whole;
}

/// Whether the values are fractions of so narrow a range that whole numbers cannot show the scan.
bool is_lost_by_truncating(const Image& image) {
  constexpr float kFewestLevels = 16;
  const float first = image.voxels[0];
  const auto is_near = [&](float value) { return std::abs(value - first) < kFewestLevels; };
  const auto has_fraction = [](float value) { return value != std::trunc(value); };
  return std::ranges::all_of(image.voxels, is_near) &&
         std::ranges::any_of(image.voxels, has_fraction);
}

/// No step changes a volume, so volumes may share their voxels.
class StepRun {
 public:
  StepRun(const ModelSet& models, Image scan, const StepHooks& hooks)
      : models_(models),
        task_(*models.task().definition()),
        hooks_(hooks),
        grids_{{scan.shape, scan.spacing}} {
    volumes_.emplace_back(std::move(scan));
  }

  LabelMap run() {
    for (const Step& step : task_.steps) {
      const size_t index = volumes_.size() - 1;
      grids_.resize(index + 1);
      grids_ = with_later_grids(task_, std::move(grids_));
      hooks_.before_step(cost_of_step(models_, grids_, index).bytes);
      volumes_.push_back(std::visit(
          [&](const auto& action) -> TaskVolume { return apply(action, step); }, step.action));
      if (hooks_.on_volume && !step.name.empty()) hooks_.on_volume(step.name, volumes_.back());
      for (size_t volume = 0; volume <= index; ++volume) {
        if (!is_read_from(task_, volume, index + 1)) volumes_[volume] = Image();
      }
    }
    return std::get<LabelMap>(volumes_.back());
  }

 private:
  const Image& image(const Step& step) const { return std::get<Image>(volumes_[step.inputs[0]]); }
  const LabelMap& labels(const Step& step, size_t input = 0) const {
    return std::get<LabelMap>(volumes_[step.inputs[input]]);
  }
  /// The grid of the volume that is being made.
  StepGrid& new_grid() { return grids_[volumes_.size()]; }

  static void require_wide_range(const Image& image) {
    if (!is_lost_by_truncating(image)) return;
    throw InputError(
        "the task cuts the scan's values to whole numbers, but they are fractions of a narrow "
        "range, so next to nothing would be left; give it the scan before it was normalised");
  }

  Image apply(const ResampleStep& action, const Step& step) {
    const Image& input = image(step);
    if (new_grid().is_empty() || input.spacing == action.spacing) return input;
    if (action.truncate) require_wide_range(input);
    Image result = zoomed(input, new_grid().shape, action.order, action.truncate);
    result.spacing = action.spacing;
    return result;
  }

  Image apply(const CropStep& action, const Step& step) {
    const Image& input = image(step);
    const Box box = box_around(labels(step, 1), action, input.spacing);
    new_grid() = {box.shape, input.spacing, box.origin};
    if (new_grid().is_empty()) {
      hooks_.warn("no " + action.wanted + " was found to crop to, so nothing is segmented there");
      return {input.channels, {}, input.spacing};
    }
    if (action.truncate) require_wide_range(input);
    Image part = cut_out(input, box);
    if (action.truncate) {
      for (float& value : part.voxels) value = std::trunc(value);
    }
    return part;
  }

  LabelMap apply(const PredictStep& action, const Step& step) {
    const Image& input = image(step);
    const auto [depth, height, width] = input.shape;
    LabelMap result = blank_labels(input.shape);
    int64_t later_tiles = cost_of_steps(models_, grids_, volumes_.size() - 1).tiles;
    for (const PredictStep::Part& part : action.parts) {
      for (const Slab& slab : slabs_of(action, input.shape)) {
        const Image planes =
            slab.depth == depth ? input
                                : cut_out(input, {{slab.first, 0, 0}, {slab.depth, height, width}});
        later_tiles -=
            models_.predictor(0, part.stage).estimate(planes.shape, planes.spacing).tiles;
        const LabelMap found = hooks_.predict(part.stage, planes, later_tiles);
        const int64_t plane = height * width;
        paint(std::span(&found.voxels[(slab.first_kept - slab.first) * plane],
                        (slab.end_of_kept - slab.first_kept) * plane),
              part.values, &result.voxels[slab.first_kept * plane]);
      }
    }
    return result;
  }

  LabelMap apply(const MergeStep& action, const Step& step) {
    LabelMap result = blank_labels(new_grid().shape);
    for (size_t i = 0; i < step.inputs.size(); ++i)
      paint(labels(step, i).voxels, action.values[i], result.voxels.data());
    return result;
  }

  LabelMap apply(const FilterStep& action, const Step& step) {
    const StepGrid& grid = new_grid();
    LabelMap result = pasted(labels(step), {}, grid.shape);
    LabelGroups groups;
    for (const uint16_t label : action.labels) groups.add({label});
    if (action.most_mm3) {
      const double voxel = grid.spacing[0] * grid.spacing[1] * grid.spacing[2];
      remove_small_pieces(result, groups, Touch::kFaces, *action.most_mm3 / voxel);
    } else {
      keep_largest_pieces(result, groups, Touch::kFaces);
    }
    return result;
  }

  LabelMap apply(const MaskStep& action, const Step& step) {
    const StepGrid& grid = new_grid();
    if (grid.is_empty()) return labels(step);
    LabelMap result = blank_labels(grid.shape);
    paint(labels(step, 1).voxels, membership(action.labels), result.voxels.data());
    const double mean_spacing = (grid.spacing[0] + grid.spacing[1] + grid.spacing[2]) / 3;
    result = dilated(
        result, static_cast<int64_t>(std::min<double>(action.margin_mm / mean_spacing, 65534)));
    std::ranges::transform(result.voxels, labels(step).voxels, result.voxels.begin(),
                           [](uint16_t is_near, uint16_t label) { return is_near * label; });
    return result;
  }

  LabelMap apply(const RestoreStep& action, const Step& step) {
    LabelMap result = labels(step);
    for (size_t grid = task_.grid_of(step.inputs.front()); grid != step.grid;) {
      const Step& maker = task_.steps[grid - 1];
      const Shape& before = grids_[maker.inputs.front()].shape;
      if (before != result.shape && std::holds_alternative<CropStep>(maker.action)) {
        result = pasted(result, grids_[grid].origin, before);
      } else if (before != result.shape) {
        result = action.smooth ? smoothly_resized(result, before) : zoomed(result, before);
      }
      grid = task_.grid_of(maker.inputs.front());
    }
    return result;
  }

  const ModelSet& models_;
  const TaskDefinition& task_;
  const StepHooks& hooks_;
  std::vector<TaskVolume> volumes_;  ///< A volume that no later step reads is let go.
  std::vector<StepGrid> grids_;      ///< Those of later volumes are upper bounds.
};

void require_sound(const Image& scan, const ModelSet& models) {
  const auto channels = std::ssize(models.first_member().model.pipeline().channels);
  if (scan.channels != channels || scan.voxels.size() != value_count(scan.shape, channels)) {
    throw InputError("the task takes " + counted(channels, "channel") + " of " +
                     to_string(scan.shape) + " voxels, but the scan holds " +
                     std::to_string(scan.voxels.size()) + " values in " +
                     counted(scan.channels, "channel"));
  }
  if (!std::ranges::all_of(scan.voxels, [](float value) { return std::isfinite(value); }))
    throw InputError("the scan holds values that are NaN or infinite");
}

}  // namespace

LabelMap run_steps(const ModelSet& models, Image scan, const StepHooks& hooks) {
  require_sound(scan, models);
  const AxisMap turn = turn_of(*models.task().definition());
  const Shape shape = scan.shape;
  const StepGrid grid = turned_grid(turn, shape, scan.spacing);
  scan = {scan.channels, grid.shape, grid.spacing, turn.apply(scan.voxels, shape)};
  const LabelMap labels = StepRun(models, std::move(scan), hooks).run();
  return {shape, turn.inverse().apply(labels.voxels, labels.shape)};
}

}  // namespace tileseg
