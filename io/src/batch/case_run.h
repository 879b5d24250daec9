// One case on its way from input files to result files.
#pragma once

#include <optional>

#include "batch/memory_budget.h"
#include "batch/probability_file.h"
#include "cases.h"
#include "scan_geometry.h"

namespace tileseg {

/// The steps are called in order, each on any thread. None throws: after a failure, which the
/// result records, the later ones do nothing.
class CaseRun {
 public:
  /// `index` is the case's place among those of `budget`.
  CaseRun(Case files, size_t index, const ModelFolder& model, const MemoryBudget& budget,
          const BatchOptions& options);

  void read();
  /// Does nothing the second time, so it can be called early where that pays.
  void prepare();
  void predict(Predictor& predictor, const std::function<void(int64_t, int64_t)>& on_progress);
  void write();

  const CaseResult& result() const { return result_; }

 private:
  /// Puts the first input's name before the error of a step whose errors name no file.
  void step(bool name_the_input, const std::function<void()>& work);

  Case files_;
  size_t index_;
  const ModelFolder& model_;
  const MemoryBudget& budget_;
  const BatchOptions& options_;
  bool stopped_;
  CaseResult result_;

  Scan scan_;
  std::optional<LabelMap> previous_stage_;
  std::optional<PreparedScan> prepared_;
  Box crop_;
  std::optional<StagedFiles> staged_;
  std::optional<ProbabilityFile> probabilities_;
  LabelMap labels_;
};

}  // namespace tileseg
