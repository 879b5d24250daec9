// One case of a batch on its way from input files to result files.
#pragma once

#include "batch/case_pipeline.h"
#include "batch/memory_budget.h"
#include "task/task_run.h"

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
        result_(result) {}

  void read();
  void predict();
  void write();

 private:
  /// Reads the scan, and returns a cascade's earlier labels if the case has those.
  std::optional<LabelMap> read_files();
  /// Adds a warning that any run of the case would give, and so its record keeps it too.
  void warn_of_scan(const std::string& warning, const std::string& prefix = {});
  /// A mask that is kept keeps what its own run noted.
  void complete_notes();
  void start_task(std::optional<LabelMap> previous_stage);
  /// Calls `work`, and enters the task's outcome in the result whether or not that throws. The
  /// task's errors name no file, so they get the first input's name here.
  void advance_task(const std::function<void()>& work);
  void stage_outputs(StagedFiles& staged, OutputSource source, const CaseData& data) const;
  /// Stages the mask unless an earlier one is kept, and returns whichever will be there. It returns
  /// no labels if nothing needs them.
  LabelMap stage_or_keep_mask(StagedFiles& staged);
  void warn_of_earlier_files();

  const BatchContext& batch_;
  size_t index_;
  const Case& files_;
  const EarlierResults& earlier_;
  CaseResult& result_;

  Scan scan_;
  Provenance provenance_;
  std::unique_ptr<TaskRun> task_;   ///< It is null if the case needs no network.
  Consensus* consensus_ = nullptr;  ///< It belongs to `task_`.
};

}  // namespace tileseg
