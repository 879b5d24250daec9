// Takes a scan through a task block by block, so that it gets the labels of a run on the whole.
#pragma once

#include "task/block_plan.h"
#include "task/task_run.h"

namespace tileseg {

/// The members are called in their order, each on any thread.
class BlockWalk {
 public:
  /// `models` must outlive the walk. Of `request`, only `on_progress` and `should_stop` are used.
  BlockWalk(ModelSet& models, VolumeSource source, BlockLimits limits, Request request)
      : models_(models),
        source_(std::move(source)),
        limits_(std::move(limits)),
        request_(std::move(request)) {}
  BlockWalk(const BlockWalk&) = delete;
  BlockWalk& operator=(const BlockWalk&) = delete;

  /// Reads the whole scan once, for what every block must know of it.
  const ScanSurvey& survey();
  /// Gives the sink this part's share of the chunks. The shares depend only on the scan, the chunks
  /// and the number of parts. `split` is as for TaskRun::predict().
  void predict(const VolumeSink& sink, int part, int parts, ReplicaPool& replicas, bool split);

  const TaskOutcome& outcome() const { return outcome_; }
  const BlockCounts& counts() const { return counts_; }
  /// The scan's crop, along the first model's axes.
  const Box& crop() const { return crop_; }

 private:
  void stop_if_asked() const;
  /// Returns what the sink lacks of each of a region's blocks.
  std::vector<Box> missing_blocks(const Box& region, const VolumeSink& sink) const;
  void write_background(const Box& block, const VolumeSink& sink) const;
  void predict_block(const Box& block, const BlockPlan& plan, const VolumeSink& sink,
                     ReplicaPool& replicas, bool split);

  ModelSet& models_;
  VolumeSource source_;
  BlockLimits limits_;
  Request request_;
  std::unique_ptr<ScanSurvey> survey_;
  Box crop_;
  int64_t tiles_ = 0;  ///< The tiles of all blocks that are to run.
  TaskOutcome outcome_;
  BlockCounts counts_;
};

}  // namespace tileseg
