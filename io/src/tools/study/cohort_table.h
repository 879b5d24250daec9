// One CSV table for a cohort, with a row for each case and structure.
#pragma once

#include "tools/study/findings.h"

namespace tileseg {

std::string cohort_table(const Cohort& cohort);

}  // namespace tileseg
