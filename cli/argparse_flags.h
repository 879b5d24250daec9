// Takes flags as Python's argparse does, so that nnU-Net's command lines work unchanged.
#pragma once

#include <CLI/CLI.hpp>

namespace tileseg::cli {

/// Returns the arguments as CLI11 needs them: with the prefixes of flags spelled out, `-f=0` split
/// in two, and two dashes before nnU-Net's long flags that have one. Throws OptionError for a
/// prefix of several flags.
std::vector<std::string> spell_out_flags(const CLI::App& app,
                                         const std::vector<std::string>& arguments);

/// Gives those flags one dash again, in help and errors. `filler` takes the dropped dash's place,
/// to keep columns aligned.
std::string with_single_dashes(std::string text, const std::string& filler);

}  // namespace tileseg::cli
