#include "task/task_memory.h"

#include "formats/boxed_samples.h"
#include "task/steps/step_costs.h"
#include "tileseg/resources.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kLabelBytes = sizeof(uint16_t);
/// The averager holds one class's mean and the highest mean so far, and a block of its source.
constexpr int64_t kAveragingBytes = 9;

}  // namespace

int64_t working_bytes(const ModelSet& models) {
  int64_t bytes = 0;
  for (size_t replica = 0; replica < models.replica_count(); ++replica) {
    // A replica's stages take turns with their working memory.
    int64_t largest = 0;
    for (size_t stage = 0; stage < models.stages().size(); ++stage)
      largest = std::max(largest, models.predictor(replica, stage).working_bytes());
    bytes += largest;
  }
  return bytes;
}

void release_working_memory(ModelSet& models) {
  for (size_t replica = 0; replica < models.replica_count(); ++replica) {
    for (size_t stage = 0; stage < models.stages().size(); ++stage)
      models.predictor(replica, stage).release_working_memory();
  }
}

bool prepares_ahead(const ModelSet& models) {
  return models.predictor(0, 0).options().device.type != Device::Type::kCpu &&
         models.task().definition() == nullptr;
}

bool must_fit_uncropped(const Task& task) {
  return task.stages().size() > 1 && task.definition() == nullptr;
}

TaskBounds TaskMemory::bounds(const Shape& shape, const Spacing& spacing) const {
  if (const TaskDefinition* task = models_.task().definition()) {
    const StepGrid grid = turned_grid(turn_of(*task), shape, spacing);
    const StepCost cost = cost_of_steps(models_, with_later_grids(*task, {grid}), 0);
    const int64_t voxels = voxel_count(shape);
    return {cost.tiles, cost.passes, 0,
            std::max(held_bytes(voxels) + cost.bytes, finishing_bytes(voxels))};
  }
  TaskBounds bounds;
  for (size_t stage = 0; stage < models_.stages().size(); ++stage) {
    const Estimate estimate = models_.predictor(0, stage).estimate(shape, spacing);
    const int64_t voxels = voxel_count(shape);
    bounds.tiles += estimate.tiles;
    bounds.passes += estimate.passes;
    if (stage == 0) bounds.preparing_bytes = estimate.preparing_bytes;
    bounds.predicting_bytes =
        std::max({bounds.predicting_bytes, stage_bytes(estimate, voxels),
                  stage == 0 ? 0 : held_bytes(voxels) + estimate.preparing_bytes});
  }
  return bounds;
}

int64_t TaskMemory::predicting_bytes(const PreparedScan& scan, int64_t scan_voxels) const {
  return stage_bytes(models_.predictor(0, 0).estimate(scan), scan_voxels);
}

int64_t TaskMemory::held_bytes(int64_t voxels) const {
  const ConsensusPlan& consensus = needs_.consensus;
  const bool has_steps = models_.task().definition() != nullptr;
  const bool has_later_stages = models_.stages().size() > 1 && !has_steps;
  const int64_t channels = std::ssize(models_.first_member().model.pipeline().channels);
  const int64_t images = (has_steps || has_later_stages || needs_.scan_voxels ? channels : 0) +
                         (consensus.entropy ? 1 : 0) + std::ssize(consensus.maps);
  // Later stages may need the caller's earlier labels, and those from the stage before.
  const int64_t label_maps =
      (has_later_stages ? 2 : 0) + (consensus.fold_labels ? models_.fold_count() : 0);
  return voxels * (images * kFloatBytes + label_maps * kLabelBytes);
}

int64_t TaskMemory::finishing_bytes(int64_t voxels) const {
  const int64_t largest_step = std::max(needs_.finishing_bytes_per_voxel,
                                        needs_.consensus.members > 1 ? kAveragingBytes : 0);
  const int64_t turning = turns_scans_ ? needs_.turning_bytes_per_voxel : 0;
  return held_bytes(voxels) + voxels * (kLabelBytes + largest_step + turning) +
         (needs_.writes_boxes ? boxed_writing_bytes(voxels) : 0);
}

int64_t TaskMemory::stage_bytes(const Estimate& estimate, int64_t voxels) const {
  return std::max(held_bytes(voxels) + estimate.predicting_bytes +
                      (needs_.consensus.needs_probabilities() ? estimate.probability_bytes : 0) +
                      (needs_.consensus.fold_labels ? estimate.fold_label_bytes : 0),
                  finishing_bytes(voxels));
}

InputError over_the_limit(int64_t needed, int64_t limit) {
  InputError error("the case needs " + gigabytes(needed) + " of memory, but the limit is " +
                   gigabytes(limit) +
                   " (`memory_limit`, or else the lowest of the machine's, the cgroup's, the Slurm "
                   "job's and ulimit's)");
  return error;
}

}  // namespace tileseg
