#include "batch/latest_run.h"

#include "files/guarded_files.h"
#include "files/json_file.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// It has no ending, so that it cannot be the name of a result's record.
fs::path file_in(const fs::path& folder) { return folder / kRecordFolder / "latest-run"; }

}  // namespace

void write_latest_run(const fs::path& folder, const LatestRun& run) {
  const fs::path file = file_in(folder);
  make_record_folder(folder);
  nlohmann::ordered_json json{{"input", run.input}, {"recipe", run.recipe}};
  if (!run.series.empty()) json["series"] = run.series;
  if (!run.ending.empty()) json["ending"] = run.ending;
  if (run.level > 0) json["level"] = run.level;
  write_text_file(file, text_of(json, 1, false) + '\n');
}

LatestRun read_latest_run(const fs::path& folder) try {
  const nlohmann::ordered_json json = json_in(file_in(folder));
  return {json.at("input").get<fs::path>(), json.at("recipe").get<std::string>(),
          json.value("series", std::vector<std::string>()), json.value("ending", ""),
          json.value("level", 0)};
} catch (const nlohmann::json::exception&) {
  return {};
}

}  // namespace tileseg
