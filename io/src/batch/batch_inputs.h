// What is known of a batch's cases once their headers are read.
#pragma once

#include "batch/earlier_results.h"
#include "outputs/output_plan.h"
#include "scan/scan_planner.h"
#include "tileseg/batch.h"

namespace tileseg {

struct BatchInputs : CaseList {
  /// A case whose headers rule it out gets a problem. Throws what rules out the whole batch.
  BatchInputs(const ModelSet& models, const BatchOptions& options, const OutputPlan& outputs);

  ScanPlanner planner;                        ///< The planner's models are the stages, in order.
  std::string recipe;                         ///< What Provenance::recipe is for this batch.
  std::filesystem::path postprocessing_file;  ///< The file whose steps are applied, if any.
  std::vector<EarlierResults> earlier;        ///< What lies where each case's results go.
  std::vector<ScanPlan> scans;  ///< Each case's plan, which is blank if it does not run.
  /// Each case's warnings. The first case that is turned to an orientation says so for all.
  std::vector<std::vector<std::string>> warnings;
};

}  // namespace tileseg
