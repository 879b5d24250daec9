// One case of a batch on its way from input files to result files.
#pragma once

#include <future>

#include "batch/block_store.h"
#include "batch/case_pipeline.h"
#include "batch/memory_budget.h"
#include "task/block_walk.h"

namespace tileseg {

/// What the cases of a batch share.
struct BatchContext {
  ModelSet& models;
  ReplicaPool& replicas;
  const BatchOptions& options;
  const BatchInputs& inputs;
  const OutputPlan& outputs;
  const MemoryBudget& budget;
  SerialCallbacks& callbacks;
};

/// The three steps are called in their order, each on any thread. They throw if the case fails.
class CaseRun {
 public:
  /// `index` is the case's place among those of the batch.
  CaseRun(const BatchContext& batch, size_t index, CaseResult& result)
      : batch_(batch),
        index_(index),
        files_(batch.inputs.cases[index]),
        earlier_(batch.inputs.earlier[index]),
        blocked_(earlier_.needs_no_network ? nullptr : batch.budget.blocks_for(index)),
        result_(result) {}

  void read();
  void predict();
  void write();

 private:
  /// Reads the scan, and returns a cascade's earlier labels if the case has those.
  std::optional<LabelMap> read_files();
  /// Waits for the inputs' digests, and warns of the scan, whose values or a sample of them are
  /// given.
  void take_note_of_scan(const Image& values);
  /// Adds a warning that any run of the case would give, and so its record keeps it too.
  void warn_of_scan(const std::string& warning, const std::string& prefix = {});
  /// A mask that is kept keeps what its own run noted.
  void complete_notes();
  Request callbacks();
  void start_task(std::optional<LabelMap> previous_stage);
  void walk_blocks(bool split);
  void stop_if_asked() const;
  ChannelReader stoppable(ChannelReader read) const;
  /// Calls `work`, and enters the task's outcome in the result whether or not that throws. The
  /// task's errors name no file, so they get the first input's name here.
  void advance_task(const std::function<void()>& work);
  void stage_outputs(StagedFiles& staged, OutputSource source, const CaseData& data) const;
  void stage_from_consensus(StagedFiles& staged, CaseData data);
  void stage_from_blocks(StagedFiles& staged, CaseData data, const BlockStore& blocks);
  /// Stages the mask unless an earlier one is kept, and returns whichever will be there. It returns
  /// no labels if nothing needs them.
  LabelMap stage_or_keep_mask(StagedFiles& staged);
  void warn_of_earlier_files();

  const BatchContext& batch_;
  size_t index_;
  const Case& files_;
  const EarlierResults& earlier_;
  const BlockedCase* blocked_;  ///< It is null unless the network runs in blocks.
  CaseResult& result_;

  Scan scan_;
  std::optional<BoxedScan> boxes_;  ///< It is set if the scan is read box by box.
  std::future<Provenance> coming_provenance_;
  Provenance provenance_;
  std::unique_ptr<TaskRun> task_;    ///< It is set if the network runs on the whole scan.
  Consensus* consensus_ = nullptr;   ///< It belongs to `task_`.
  std::unique_ptr<BlockWalk> walk_;  ///< It is set while the network runs in blocks.
  std::optional<BlockStore> blocks_;
  Box crop_;  ///< The first stage's, along that model's axes.
};

}  // namespace tileseg
