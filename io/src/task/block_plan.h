// How a task cuts a scan that is too large for memory into blocks, and what those cost.
#pragma once

#include "task/task_memory.h"
#include "window/block_cutter.h"

namespace tileseg {

struct BlockLimits {
  int64_t bytes = 0;  ///< The memory for a block, beside the models' working memory.
  int side = 0;       ///< The longest side of a block, or 0 for any. One chunk is always allowed.
  std::filesystem::path scratch_folder;
};

/// Returns the memory that blocks should take, if `room` is what the limit leaves. A limit that the
/// caller has not set is the machine's, of which other programs need some.
int64_t room_for_blocks(int64_t room, int64_t least_bytes, bool is_limit_given);

class BlockPlan {
 public:
  /// Blocks consist of the sink's chunks. `models` and `source` must outlive the plan. Throws
  /// InputError, which names what cannot run by blocks.
  BlockPlan(const ModelSet& models, const VolumeSource& source, const Box& crop, const Shape& chunk,
            bool with_probabilities);

  const TaskNeeds& needs() const { return needs_; }
  const BlockCutter& cutter(size_t stage) const { return cutters_[stage]; }

  /// The most memory that the survey and then blocks of this shape take.
  int64_t peak_bytes(const Shape& block) const;
  int64_t least_bytes() const { return peak_bytes(chunk_); }
  /// Returns the blocks within the limits that waste the fewest tiles on a region of this shape.
  Shape choose(const Shape& region, const BlockLimits& limits) const;

  /// Counts the tiles and passes for a region in blocks of this shape. The bytes stay 0.
  TaskBounds count(const Box& region, const Shape& block) const;
  int64_t tiles(const Box& block) const;

 private:
  int64_t most_voxels(const std::filesystem::path& scratch_folder) const;
  /// How many voxels of work one more cut across each axis adds to a row along it.
  std::array<double, 3> cost_of_a_cut() const;

  const VolumeSource& source_;
  Shape chunk_;
  int64_t classes_;
  TaskNeeds needs_;
  std::vector<BlockCutter> cutters_;  ///< There is one for each stage.
};

}  // namespace tileseg
