// The command line, parsed.
#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "tileseg/batch.h"

namespace tileseg::cli {

struct PredictCommand {
  std::filesystem::path model_folder;  ///< If empty, `model_name` is set.
  ModelName model_name;
  LoadOptions load;
  PredictorOptions predictor;
  BatchOptions batch;
  int threads = 0;  ///< 0: as many as are available.
  bool dry_run = false;
  bool verbose = false;
  bool show_progress = true;
};

struct InspectCommand {
  std::filesystem::path path;
  LoadOptions load;
};

/// One of result_commands.h.
struct ResultCommand {
  std::function<int()> action;
};

/// The help or the version.
struct PrintCommand {
  std::string text;
};

using Command = std::variant<PredictCommand, InspectCommand, ResultCommand, PrintCommand>;

/// `arguments` is without the program's name. Throws OptionError.
Command parse_command(std::vector<std::string> arguments);

}  // namespace tileseg::cli
