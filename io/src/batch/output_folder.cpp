#include "batch/output_folder.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "batch/run_record.h"
#include "paths.h"
#include "staged_files.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr const char* kArguments = "predict_from_raw_data_args.json";

std::map<std::string, std::string> model_files(const ModelFolder& model) {
  return {{"dataset.json", model.dataset_json}, {"plans.json", model.plans_json}};
}

/// However either is laid out.
bool holds_json(const fs::path& file, const std::string& text) {
  std::ostringstream stored;
  stored << std::ifstream(file, std::ios::binary).rdbuf();
  const auto parse = [](const std::string& json) {
    return nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  };
  return stored.str() == text || parse(stored.str()) == parse(text);
}

bool holds_only_results(const fs::path& folder) {
  return is_file(folder / kArguments) &&
         std::ranges::none_of(list_folder(folder).folders, [](const fs::path& below) {
           return below.filename().string().starts_with("fold_");
         });
}

}  // namespace

void check_output_folder(const ModelFolder& model, const BatchOptions& options) {
  if (writes_single_file(options)) return;
  for (const auto& [name, text] : model_files(model)) {
    const fs::path file = options.output / name;
    if (!is_file(file) || holds_json(file, text)) continue;
    if (!holds_only_results(options.output)) {
      throw OptionError(file.string() + " is no prediction's, and would be replaced by the " +
                        "model's; choose another output folder");
    }
    if (options.continue_prediction) {
      throw OptionError(file.string() + " is another model's, whose results this run would keep " +
                        "among its own; choose another output folder");
    }
  }
}

void set_up_output_folder(const ModelFolder& model, const BatchOptions& options,
                          const std::vector<Case>& cases, const std::vector<ExtraOutput>& extras) {
  const bool single_file = writes_single_file(options);
  const fs::path folder = single_file ? options.output.parent_path() : options.output;
  prepare_folder(folder);
  std::map<fs::path, std::vector<fs::path>> masks_by_folder;
  for (const Case& each : cases) masks_by_folder[each.output.parent_path()].push_back(each.output);
  for (const auto& [place, masks] : masks_by_folder) {
    prepare_folder(place);
    remove_abandoned_staging(place, masks);
  }
  if (single_file) return;
  for (const ExtraOutput& extra : extras) prepare_folder(folder / extra.kind);
  write_text_file(folder / kArguments, arguments_json(options));
  for (const auto& [name, text] : model_files(model)) {
    if (!holds_json(folder / name, text)) write_text_file(folder / name, text);
  }
}

}  // namespace tileseg
