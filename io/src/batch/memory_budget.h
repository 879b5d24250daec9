// How much host memory a batch needs, and what it can do within a limit.
#pragma once

#include "batch/block_budget.h"

namespace tileseg {

/// A budget starts from what the process holds when it is made, which includes the models. It
/// counts their working memory as still to come.
class MemoryBudget {
 public:
  MemoryBudget(const BatchInputs& inputs, const ModelSet& models, const OutputPlan& outputs,
               const BatchOptions& options);

  const BatchPlan& plan() const { return plan_; }
  /// The part of the plan's peak that does not depend on the cases' number, sizes or outputs.
  int64_t fixed_bytes() const { return fixed_; }
  /// Whether a step with this many workers for each replica takes any number of cases at once.
  bool runs_side_by_side(int workers) const;

  /// Returns null for a case that runs whole.
  const BlockedCase* blocks_for(size_t index) const;

  /// Throws InputError, with the amount needed, if a case cannot even be read and prepared. A task
  /// of several stages must fit as a whole.
  void require_room_to_start(size_t index) const;
  /// Throws InputError if the rest of a single stage's work does not fit, now that cropping may
  /// have made it smaller.
  void require_room_to_predict(size_t index, const PreparedScan& scan,
                               const Shape& scan_shape) const;
  /// Throws InputError if a task file's next step, which takes `bytes`, does not fit.
  void require_room_for_step(size_t index, int64_t bytes, const Shape& scan_shape) const;

 private:
  /// The most that one case holds in each step, in bytes.
  struct Needs {
    int64_t waiting = 0;  ///< A case waits for the network, or for its turn to be written.
    int64_t reading = 0;
    int64_t preparing = 0;   ///< This is the preparing for the first stage.
    int64_t predicting = 0;  ///< This covers the later stages' preparing and the writing too.
    int64_t writing = 0;
  };

  /// Fills in the case's plan, which is the last one. Throws InputError if it cannot run.
  Needs plan_case(const BlockBudget& blocks, size_t index, bool is_first);
  Needs plan_whole(const Case& files, const ScanHeader& header, CasePlan& plan) const;
  void plan_overlap(const Needs& largest, int64_t running, int64_t limit);
  void require_within_limit(size_t index, int64_t tested, int64_t needed) const;

  const ModelSet& models_;
  const BatchOptions& options_;
  int64_t channels_;
  TaskMemory task_;
  int64_t fixed_;
  int64_t working_;   ///< What the process holds beside the cases, from the first tile on.
  int64_t resident_;  ///< What the process holds beside the cases, before the first tile.
  BatchPlan plan_;
  std::vector<int64_t> needed_to_start_;
  std::map<size_t, BlockedCase> blocked_;
  /// For each case that may not fit, what keeps it from running in blocks.
  std::map<size_t, std::string> objections_to_blocks_;
};

}  // namespace tileseg
