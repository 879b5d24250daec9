// An evaluation as papers report it: each case's metrics, and their means with intervals.
#pragma once

#include "tileseg/results.h"

namespace tileseg {

/// Returns Evaluation::means. The cases must have their surfaces.
std::vector<std::vector<MeanScore>> mean_scores(const Evaluation& evaluation);

/// Returns a CSV table with a row for each case and structure.
std::string case_table(const Evaluation& evaluation, double tolerance);
/// Returns a CSV table with a row for each structure and metric.
std::string mean_table(const Evaluation& evaluation);

}  // namespace tileseg
