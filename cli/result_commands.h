// The commands that work on finished predictions.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

namespace tileseg::cli {

/// Adds them to `app`. The one that is parsed sets `action`, which returns the exit status.
void add_result_commands(CLI::App& app, std::function<int()>& action);

}  // namespace tileseg::cli
