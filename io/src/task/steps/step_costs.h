// The grids that a task's steps work on, and what each step costs there.
#pragma once

#include "scan/orientation.h"
#include "task/steps/definition.h"
#include "tileseg/model_set.h"

namespace tileseg {

struct StepGrid {
  Shape shape{};  ///< It is all zeros after a crop that found nothing.
  Spacing spacing{};
  Shape origin{};  ///< Where a crop starts in the grid that it was cut from.

  bool is_empty() const { return voxel_count(shape) == 0; }
};

/// The turn from a scan's axes, which are RAS if the task has an orientation, to those of the
/// steps.
AxisMap turn_of(const TaskDefinition& task);
/// The grid of volume 0. Throws InputError for an impossible shape or spacing.
StepGrid turned_grid(const AxisMap& turn, const Shape& shape, const Spacing& spacing);

/// Takes the grids of the first volumes, and adds those of all others. It assumes that crops cut
/// nothing away. Throws InputError if a grid is impossibly large.
std::vector<StepGrid> with_later_grids(const TaskDefinition& task, std::vector<StepGrid> grids);

/// Planes that a prediction takes together, of which it keeps all but the overlaps.
struct Slab {
  int64_t first = 0;
  int64_t depth = 0;
  int64_t first_kept = 0;
  int64_t end_of_kept = 0;
};

/// There is one slab, unless the step splits an image of this shape. An empty image has none.
std::vector<Slab> slabs_of(const PredictStep& step, const Shape& shape);

/// Whether the step at `index` or a later one reads the volume.
bool is_read_from(const TaskDefinition& task, size_t volume, size_t index);

struct StepCost {
  int64_t tiles = 0;
  int64_t passes = 0;
  int64_t bytes = 0;  ///< The peak, with the volumes that are held but without the scan.
};

/// Upper bounds for one step of the models' task. `grids` has a grid for every volume.
StepCost cost_of_step(const ModelSet& models, const std::vector<StepGrid>& grids, size_t index);

/// Upper bounds for the step at `first` and all later ones.
StepCost cost_of_steps(const ModelSet& models, const std::vector<StepGrid>& grids, size_t first);

}  // namespace tileseg
