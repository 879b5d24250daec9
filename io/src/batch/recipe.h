// All that decides a run's labels, apart from the scan.
#pragma once

#include "scan/scan_planner.h"
#include "tileseg/batch.h"

namespace tileseg {

/// A JSON object, equal for two runs whose results may stand in for each other. Devices, backends
/// and threads are left out, so that a run can be resumed on another machine.
std::string recipe_of(const ModelSet& models, const BatchOptions& options,
                      const ScanPlanner& planner, const Postprocessing& postprocessing);

}  // namespace tileseg
