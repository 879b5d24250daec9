// How much host memory a batch needs, and what it can do within a limit.
#pragma once

#include "cases.h"

namespace tileseg {

/// Counts from what the process holds when the budget is made, which includes the model.
class MemoryBudget {
 public:
  /// Reads the header of every case that is to run.
  MemoryBudget(const std::vector<Case>& cases, const ModelFolder& model, const Predictor& predictor,
               const BatchOptions& options);

  const BatchPlan& plan() const { return plan_; }

  /// Throws InputError, with the amount needed, if a case cannot even be read and prepared.
  void require_room_to_prepare(size_t index) const;
  /// The same for the rest of the work, now that cropping may have made the case smaller.
  void require_room_to_predict(const PreparedScan& scan, const Shape& scan_shape) const;

 private:
  /// The most that one case holds in each step, in bytes.
  struct Needs {
    int64_t waiting = 0;  ///< For its turn at the network.
    int64_t reading = 0;
    int64_t preparing = 0;
    int64_t predicting = 0;  ///< Or writing.
    int64_t writing = 0;
  };

  Needs plan_case(const Case& files, const ModelFolder& model, CasePlan& plan) const;
  int64_t predicting_bytes(const Estimate& estimate, const Shape& scan_shape) const;
  int64_t writing_bytes(const Shape& scan_shape) const;
  void require_within_limit(int64_t tested, int64_t needed) const;

  const Predictor& predictor_;
  const BatchOptions& options_;
  int64_t resident_;  ///< Before the first tile.
  int64_t working_;   ///< From then on.
  BatchPlan plan_;
  std::vector<int64_t> peak_until_prepared_;
};

}  // namespace tileseg
