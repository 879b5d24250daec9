// How much host memory a batch needs, and what it can do within a limit.
#pragma once

#include "batch/batch_inputs.h"

namespace tileseg {

/// A budget counts the models' working memory as still to come, so an earlier batch's must go.
void release_working_memory(ModelSet& models);

/// Counts from what the process holds when the budget is made, which includes the models.
class MemoryBudget {
 public:
  MemoryBudget(const BatchInputs& inputs, const ModelSet& models, const OutputPlan& outputs,
               const BatchOptions& options);

  const BatchPlan& plan() const { return plan_; }
  /// The part of the plan's peak that does not depend on the cases' number, sizes or outputs.
  int64_t fixed_bytes() const { return fixed_; }
  /// On the CPU, preparing waits its turn: it would only take cores from the network.
  bool prepares_ahead() const;
  /// Whether a step with this many workers for each replica takes any number of cases at once.
  bool runs_side_by_side(int workers) const;
  /// Whether a scan's voxels are held to the end, or only until they are prepared.
  bool keeps_scan() const { return models_.stages().size() > 1 || outputs_.needs_scan; }

  /// Throws InputError, with the amount needed, if a case cannot even be read and prepared; with
  /// several stages, unless all of them fit.
  void require_room_to_start(size_t index) const;
  /// The same for the rest of a lone stage's work, now that cropping may have made it smaller.
  void require_room_to_predict(const PreparedScan& scan, const Shape& scan_shape) const;

 private:
  /// The most that one case holds in each step, in bytes.
  struct Needs {
    int64_t waiting = 0;  ///< For its turn at the network, or at being written.
    int64_t reading = 0;
    int64_t preparing = 0;   ///< For the first stage.
    int64_t predicting = 0;  ///< Or preparing a later stage, or writing.
    int64_t writing = 0;
  };

  Needs plan_case(const Case& files, const ScanHeader& header, CasePlan& plan) const;
  void plan_overlap(const Needs& largest, int64_t running, int64_t limit);
  /// What a case holds from the first stage's tiles on, whatever else it does.
  int64_t held_bytes(int64_t voxels) const;
  int64_t predicting_bytes(const Estimate& estimate, int64_t voxels) const;
  int64_t writing_bytes(int64_t voxels) const;
  void require_within_limit(int64_t tested, int64_t needed) const;

  const ModelSet& models_;
  const OutputPlan& outputs_;
  const BatchOptions& options_;
  int64_t channels_;
  bool turns_scans_;
  int64_t fixed_;
  int64_t working_;   ///< From the first tile on.
  int64_t resident_;  ///< Before it.
  BatchPlan plan_;
  std::vector<int64_t> needed_to_start_;
};

}  // namespace tileseg
