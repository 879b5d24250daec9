// What is known of a batch's cases once their headers are read.
#pragma once

#include "batch/output_plan.h"
#include "scan_planner.h"

namespace tileseg {

struct BatchInputs {
  /// A case whose headers rule it out gets a problem. Throws what rules out the whole batch.
  BatchInputs(const ModelSet& models, const BatchOptions& options, const OutputPlan& outputs);

  ScanPlanner planner;                             ///< Its models are the stages, in order.
  std::vector<std::filesystem::path> passed_over;  ///< In the input folder.
  std::vector<Case> cases;
  std::vector<ScanPlan> scans;  ///< By case. Blank for one that does not run.
  /// By case. The first that is turned to an orientation says so for all.
  std::vector<std::vector<std::string>> warnings;
};

}  // namespace tileseg
