// Prints an evaluation for people.
#pragma once

#include "tileseg/results.h"

namespace tileseg::cli {

/// Prints a row for each structure and, if surfaces were measured, the means with their intervals.
void print_evaluation(const Evaluation& evaluation);

}  // namespace tileseg::cli
