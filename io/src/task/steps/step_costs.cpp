#include "task/steps/step_costs.h"

#include <algorithm>
#include <cmath>

#include "files/text.h"
#include "labels/pieces.h"

namespace tileseg {
namespace {

constexpr int64_t kLabelBytes = sizeof(uint16_t);

StepGrid resampled(const StepGrid& grid, const Spacing& spacing) {
  if (grid.is_empty()) return {{}, spacing};
  std::array<double, 3> sizes{};
  for (int axis = 0; axis < 3; ++axis) {
    const double zoom = grid.spacing[axis] / spacing[axis];
    sizes[axis] = std::max(1.0, std::nearbyint(static_cast<double>(grid.shape[axis]) * zoom));
  }
  if (!(sizes[0] * sizes[1] * sizes[2] <= 1e11)) {
    throw InputError("at the task's spacing of " + triple_text(spacing) +
                     " the scan would have over 10^11 voxels; is its spacing of " +
                     triple_text(grid.spacing) + " in the right unit?");
  }
  StepGrid result{.spacing = spacing};
  std::ranges::copy(sizes, result.shape.begin());
  return result;
}

/// The label maps that a restore holds at once are on a grid and on the one before it.
int64_t restoring_bytes(const TaskDefinition& task, const std::vector<StepGrid>& grids,
                        const Step& step) {
  int64_t largest = 0;
  for (size_t grid = task.grid_of(step.inputs.front()); grid != step.grid;
       grid = task.grid_of(task.steps[grid - 1].inputs.front()))
    largest = std::max(largest, voxel_count(grids[grid].shape));
  return 2 * largest * kLabelBytes;
}

StepCost predicting_cost(const ModelSet& models, const PredictStep& step, const StepGrid& grid,
                         int64_t image_bytes) {
  StepCost cost;
  for (const Slab& slab : slabs_of(step, grid.shape)) {
    const Shape shape{slab.depth, grid.shape[1], grid.shape[2]};
    const int64_t copy = shape == grid.shape ? 0 : voxel_count(shape) * image_bytes;
    for (const PredictStep::Part& part : step.parts) {
      const Estimate estimate = models.predictor(0, part.stage).estimate(shape, grid.spacing);
      cost.tiles += estimate.tiles;
      cost.passes += estimate.passes;
      cost.bytes = std::max(cost.bytes,
                            copy + std::max(estimate.preparing_bytes, estimate.predicting_bytes));
    }
  }
  return cost;
}

}  // namespace

AxisMap turn_of(const TaskDefinition& task) {
  return task.orientation.empty() ? AxisMap() : map_from_ras(task.orientation);
}

StepGrid turned_grid(const AxisMap& turn, const Shape& shape, const Spacing& spacing) {
  value_count(shape, 1);
  if (!std::ranges::all_of(spacing, [](double size) { return std::isfinite(size) && size > 0; }))
    throw InputError("the scan's spacing must be positive, found " + triple_text(spacing));
  StepGrid grid{turn.apply(shape)};
  for (int axis = 0; axis < 3; ++axis) grid.spacing[2 - axis] = spacing[2 - turn.source[axis]];
  return grid;
}

std::vector<StepGrid> with_later_grids(const TaskDefinition& task, std::vector<StepGrid> grids) {
  for (const Step& step : std::span(task.steps).subspan(grids.size() - 1)) {
    const StepGrid grid = grids[step.makes_image() ? step.inputs.front() : step.grid];
    const auto* resample = std::get_if<ResampleStep>(&step.action);
    grids.push_back(resample == nullptr ? grid : resampled(grid, resample->spacing));
  }
  return grids;
}

std::vector<Slab> slabs_of(const PredictStep& step, const Shape& shape) {
  const int64_t depth = shape[0];
  if (depth == 0) return {};
  if (voxel_count(shape) <= step.split_above_voxels || depth < 3) return {{0, depth, 0, depth}};
  // These are TotalSegmentator's overlaps, which decide where the tiles fall.
  constexpr int64_t kBefore = 19;
  constexpr int64_t kAfter = 20;
  const std::array<int64_t, 4> cuts{0, depth / 3, depth / 3 * 2, depth};
  std::vector<Slab> slabs;
  for (size_t i = 0; i < 3; ++i) {
    const int64_t first = std::max<int64_t>(0, cuts[i] - kBefore);
    slabs.push_back({first, std::min(depth, cuts[i + 1] + kAfter) - first, cuts[i], cuts[i + 1]});
  }
  return slabs;
}

bool is_read_from(const TaskDefinition& task, size_t volume, size_t index) {
  return std::ranges::any_of(std::span(task.steps).subspan(index), [volume](const Step& step) {
    return std::ranges::count(step.inputs, volume) > 0;
  });
}

StepCost cost_of_step(const ModelSet& models, const std::vector<StepGrid>& grids, size_t index) {
  const TaskDefinition& task = *models.task().definition();
  const Step& step = task.steps[index];
  const int64_t image_bytes =
      std::ssize(models.first_member().model.pipeline().channels) * int64_t{sizeof(float)};
  const StepGrid& input = grids[step.inputs.front()];
  const int64_t voxels = voxel_count(input.shape);
  StepCost cost;
  if (const auto* predict = std::get_if<PredictStep>(&step.action)) {
    cost = predicting_cost(models, *predict, input, image_bytes);
  } else if (std::holds_alternative<ResampleStep>(step.action)) {
    cost.bytes = thread_count() * input.shape[1] * input.shape[2] * int64_t{sizeof(double)};
  } else if (std::holds_alternative<FilterStep>(step.action)) {
    cost.bytes = voxels * kPieceBytesPerVoxel;
  } else if (std::holds_alternative<MaskStep>(step.action)) {
    cost.bytes = voxels * kLabelBytes;
  } else if (std::holds_alternative<RestoreStep>(step.action)) {
    cost.bytes = restoring_bytes(task, grids, step);
  }
  // A turned copy of the scan is held throughout, and the result is turned back.
  if (turn_of(task) != AxisMap())
    cost.bytes += voxel_count(grids.front().shape) * (image_bytes + kLabelBytes);
  for (size_t volume = 1; volume <= index + 1; ++volume) {
    if (volume <= index && !is_read_from(task, volume, index)) continue;
    cost.bytes += voxel_count(grids[volume].shape) *
                  (task.steps[volume - 1].makes_image() ? image_bytes : kLabelBytes);
  }
  return cost;
}

StepCost cost_of_steps(const ModelSet& models, const std::vector<StepGrid>& grids, size_t first) {
  StepCost all;
  for (size_t index = first; index + 1 < grids.size(); ++index) {
    const StepCost cost = cost_of_step(models, grids, index);
    all = {all.tiles + cost.tiles, all.passes + cost.passes, std::max(all.bytes, cost.bytes)};
  }
  return all;
}

}  // namespace tileseg
