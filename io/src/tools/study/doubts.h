// Ranks a cohort's cases by how much they need a look. docs/studies.md states the rules.
#pragma once

#include "tools/study/findings.h"

namespace tileseg {

struct Doubt {
  double points = 0;
  std::string reason;
};

/// Returns the doubts about each case, with the heaviest first.
std::vector<std::vector<Doubt>> find_doubts(const Cohort& cohort);

}  // namespace tileseg
