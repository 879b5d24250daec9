#include "task/block_plan.h"

#include <cmath>

#include "formats/boxed_samples.h"
#include "support/boxes.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// A block grows no further once doubling it would save less than about this share of the work.
constexpr double kLeastGain = 0.01;

}  // namespace

int64_t room_for_blocks(int64_t room, int64_t least_bytes, bool is_limit_given) {
  return is_limit_given ? room : std::min(room, std::max(room / 2, 2 * least_bytes));
}

BlockPlan::BlockPlan(const ModelSet& models, const VolumeSource& source, const Box& crop,
                     const Shape& chunk, bool with_probabilities)
    : source_(source),
      chunk_(intersection({{}, chunk}, {{}, source.shape}).shape),
      classes_(models.task().dataset().output_channels()),
      needs_{.consensus = {.members = models.member_count(), .whole_classes = with_probabilities}} {
  if (models.task().definition() != nullptr)
    throw InputError("a task file's steps cannot run by blocks");
  cutters_.reserve(models.stages().size());
  for (size_t stage = 0; stage < models.stages().size(); ++stage) {
    const std::string objection =
        cutters_.emplace_back(models.predictor(0, stage), Grid{source.shape, source.spacing}, crop)
            .objection();
    if (!objection.empty()) throw InputError(objection + " run by blocks");
  }
}

int64_t BlockPlan::peak_bytes(const Shape& block) const {
  const bool stores = needs_.consensus.stores_probabilities();
  // The sink may copy the labels and one class's mean. Averaging holds the highest mean so far.
  int64_t bytes =
      voxel_count(block) * (2 * int64_t{sizeof(uint16_t)} + (stores ? 3 * kFloatBytes + 1 : 0));
  // Each of the sink's threads holds a chunk's samples, plain and packed.
  bytes += std::min(thread_count(), kMostWritingThreads) * voxel_count(chunk_) * 2 * kFloatBytes;
  for (const BlockCutter& cutter : cutters_) {
    const Estimate bound = cutter.bound(block, source_);
    bytes = std::max({bytes, bound.preparing_bytes,
                      bound.predicting_bytes + (stores ? bound.probability_bytes : 0)});
  }
  return std::max(ScanSurvey::peak_bytes(source_), ScanSurvey::kept_bytes(source_) + bytes);
}

int64_t BlockPlan::most_voxels(const std::filesystem::path& scratch_folder) const {
  // Larger blocks would save little, and a killed run would lose more.
  constexpr int64_t kMostVoxels = int64_t{1} << 31U;
  std::error_code unknown;
  std::filesystem::path existing = scratch_folder;
  while (existing.has_relative_path() && !std::filesystem::exists(existing, unknown))
    existing = existing.parent_path();
  const auto disk = std::filesystem::space(existing, unknown);
  if (!needs_.consensus.stores_probabilities() || unknown || disk.capacity == 0) return kMostVoxels;
  const int64_t scratch_bytes = needs_.consensus.members * classes_ * kFloatBytes;
  return std::min(kMostVoxels, static_cast<int64_t>(disk.available) / 2 / scratch_bytes);
}

std::array<double, 3> BlockPlan::cost_of_a_cut() const {
  // A chunk that is cut is read twice, which is much quicker than the network.
  constexpr double kCostOfReading = 0.05;
  std::array<double, 3> cost{};
  for (int axis = 0; axis < 3; ++axis) {
    for (const BlockCutter& cutter : cutters_)
      cost[axis] += cutter.tile_reach()[axis] / static_cast<double>(cutters_.size());
    cost[axis] += kCostOfReading * static_cast<double>(source_.chunk[axis]);
  }
  return cost;
}

Shape BlockPlan::choose(const Shape& region, const BlockLimits& limits) const {
  const int64_t voxel_limit = most_voxels(limits.scratch_folder);
  const std::array<double, 3> cost = cost_of_a_cut();
  Shape block = intersection({{}, chunk_}, {{}, region}).shape;
  const auto grown = [&](int axis, int64_t size) {
    Shape larger = block;
    larger[axis] = std::min(region[axis], ceil_div(size, chunk_[axis]) * chunk_[axis]);
    return larger;
  };
  const auto fits = [&](int axis, const Shape& larger) {
    return (limits.side == 0 || larger[axis] <= limits.side) &&
           voxel_count(larger) <= voxel_limit && peak_bytes(larger) <= limits.bytes;
  };
  const auto work = [&](int axis, int64_t size) {
    return static_cast<double>(region[axis]) +
           static_cast<double>(ceil_div(region[axis], size) - 1) * cost[axis];
  };
  // Each step takes away the cuts that save the most work for the memory that this costs.
  for (Shape before{}; before != block;) {
    Shape best = before = block;
    double best_gain = kLeastGain;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t count = ceil_div(region[axis], block[axis]);
      if (count == 1) continue;
      const Shape larger = grown(axis, ceil_div(region[axis], count - ceil_div(count, 8)));
      const double gain =
          std::log(work(axis, block[axis]) / work(axis, larger[axis])) /
          std::log(static_cast<double>(larger[axis]) / static_cast<double>(block[axis]));
      if (gain <= best_gain || !fits(axis, larger)) continue;
      best = larger;
      best_gain = gain;
    }
    block = best;
  }
  // The rest of the room is used too. So a trial on a part of a volume shows the whole's peak,
  // however the two happen to divide.
  for (Shape before{}; before != block;) {
    before = block;
    for (int axis = 0; axis < 3; ++axis) {
      const Shape larger = grown(axis, block[axis] + ceil_div(block[axis], 32));
      if (cost[axis] > kLeastGain * static_cast<double>(block[axis]) && fits(axis, larger))
        block = larger;
    }
  }
  return block;
}

TaskBounds BlockPlan::count(const Box& region, const Shape& block) const {
  TaskBounds sum;
  for (const BlockCutter& cutter : cutters_) {
    int64_t tiles = 1;
    for (int axis = 0; axis < 3; ++axis) {
      Shape thickness = region.shape;
      thickness[axis] = block[axis];
      const Cells slabs(region, thickness);
      int64_t along = 0;
      for (int64_t slab = 0; slab < slabs.count(); ++slab)
        along += cutter.tiles_along(axis, slabs[slab]);
      tiles *= along;
    }
    const Estimate one = cutter.bound(chunk_, source_);
    sum.tiles += tiles;
    sum.passes += tiles * (one.passes / one.tiles);
  }
  return sum;
}

int64_t BlockPlan::tiles(const Box& block) const {
  int64_t sum = 0;
  for (const BlockCutter& cutter : cutters_) sum += cutter.tiles(block);
  return sum;
}

}  // namespace tileseg
