// `tileseg predict`.
#pragma once

#include "arguments.h"

namespace tileseg::cli {

/// Returns the exit status. After SIGINT or SIGTERM, it cleans up and then dies of that signal.
int run_predict(const PredictCommand& command);

}  // namespace tileseg::cli
