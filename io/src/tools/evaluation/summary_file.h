// nnU-Net's summary.json.
#pragma once

#include "tileseg/results.h"

namespace tileseg {

/// Returns summary.json as Python writes it: keys sorted, four spaces a level, and a bare NaN.
std::string summary_json(const Evaluation& evaluation);

}  // namespace tileseg
