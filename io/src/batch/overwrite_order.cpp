#include "batch/overwrite_order.h"

#include <sys/stat.h>

#include "files/digest.h"
#include "files/guarded_files.h"
#include "files/json_file.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// It has no ending, so that it cannot be the name of a result's record.
constexpr const char* kName = "overwrite-order";

/// Seconds and nanoseconds by the file system's clock. Unlike the time of the last write, this
/// cannot be put back by restoring a backup.
std::pair<int64_t, int64_t> last_change(const fs::path& file) {
  struct stat facts{};
  stat(file.c_str(), &facts);
  return {facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec};
}

}  // namespace

OverwriteOrder::OverwriteOrder(const fs::path& folder, std::string recipe)
    : recipe_(std::move(recipe)) {
  const fs::path file = folder / kRecordFolder / kName;
  const nlohmann::ordered_json json = json_in(file);
  try {
    if (json.at("recipe") != recipe_) return;
    // A copy of the folder has newer times, and the order does not hold for it.
    if (json.at("folder") != digest_of_text(real_path(folder).native())) return;
    masks_ = json.at("masks").get<std::set<std::string>>();
    struct stat facts{};
    stat(file.c_str(), &facts);
    given_ = {facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
  } catch (const nlohmann::json::exception&) {
    masks_.clear();
  }
}

void OverwriteOrder::give(const fs::path& folder, const std::string& recipe,
                          const std::vector<std::string>& masks) {
  write_text_file(make_record_folder(folder) / kName,
                  text_of({{"recipe", recipe},
                           {"folder", digest_of_text(real_path(folder).native())},
                           {"masks", masks}},
                          1, /*ascii=*/false) +
                      '\n');
}

bool OverwriteOrder::covers(const fs::path& mask, const ResultRecord& record) const {
  if (masks_.empty() || !masks_.contains(as_in_json(mask.filename()))) return false;
  const std::optional<Origin> origin = record.recorded_origin(mask);
  return (!origin || origin->recipe != recipe_) && is_file(mask) && last_change(mask) <= given_;
}

}  // namespace tileseg
