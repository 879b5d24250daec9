#include "files/result_record.h"

#include <sys/stat.h>

#include <climits>

#include "files/digest.h"
#include "files/json_file.h"
#include "files/paths.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kFormat = "tileseg-record";
constexpr int kFormatVersion = 1;

/// The size in bytes and the time of the last write in nanoseconds.
std::pair<int64_t, int64_t> size_and_time(const fs::path& file) {
  struct stat facts{};
  stat(file.c_str(), &facts);
  return {facts.st_size, facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec};
}

/// A scan stays the same one if it is corrected in its place, or if it moves unchanged.
bool is_same_scan(const std::vector<InputIdentity>& recorded,
                  const std::vector<InputIdentity>& now) {
  return recorded.empty() || now.empty() ||
         std::ranges::any_of(recorded, [&](const InputIdentity& channel) {
           return channel.place == now.front().place || channel.contents == now.front().contents;
         });
}

CaseNotes notes_in(const Json& json) {
  CaseNotes notes{json.value("warnings", std::vector<std::string>())};
  if (!json.contains("entropy")) return notes;
  Uncertainty& uncertainty = notes.uncertainty.emplace(json.at("entropy").get<double>());
  if (json.contains("disagreement"))
    uncertainty.disagreement = json.at("disagreement").get<double>();
  return notes;
}

void add_notes(Json& json, const CaseNotes& notes) {
  json["warnings"] = notes.warnings;
  if (!notes.uncertainty) return;
  json["entropy"] = notes.uncertainty->entropy;
  if (const auto& share = notes.uncertainty->disagreement) json["disagreement"] = *share;
}

}  // namespace

std::string digest_of_scan(const std::vector<InputIdentity>& scan) {
  std::string all;
  for (const InputIdentity& channel : scan) all += channel.contents + '\n';
  return digest_of_text(all);
}

ResultRecord::ResultRecord(fs::path main_file) : main_file_(std::move(main_file)) {
  const Json json = json_in(path());
  if (!json.is_object()) return;
  try {
    if (json.at("format") != kFormat || json.at("format_version") != kFormatVersion) return;
    recipe_ = text_of(json.at("recipe"), -1, /*ascii=*/true);
    notes_ = notes_in(json);
    for (const Json& channel : json.at("scan"))
      scan_.push_back({channel.at("place"), channel.at("stamp"), channel.at("contents")});
    for (const auto& [name, file] : json.at("files").items()) {
      entries_[name] = {file.at("bytes"),
                        file.at("modified"),
                        file.at("sha256"),
                        file.at("replaced_sha256"),
                        {file.at("recipe"), file.at("scan"), file.at("labels")}};
    }
  } catch (const Json::exception&) {
    scan_.clear();
    entries_.clear();
  }
}

fs::path ResultRecord::path() const {
  std::string name = main_file_.filename().string() + ".json";
  if (name.size() > NAME_MAX) name = digest_of_text(name) + ".json";
  return main_file_.parent_path() / kRecordFolder / name;
}

std::string ResultRecord::text() const {
  Json json{{"format", kFormat},
            {"format_version", kFormatVersion},
            {"recipe", Json::parse(recipe_)},
            {"scan", Json::array()},
            {"files", Json::object()}};
  for (const auto& [place, stamp, contents] : scan_)
    json["scan"].push_back({{"place", place}, {"stamp", stamp}, {"contents", contents}});
  for (const auto& [name, entry] : entries_) {
    json["files"][name] = {
        {"bytes", entry.bytes},          {"modified", entry.modified},
        {"sha256", entry.sha256},        {"replaced_sha256", entry.replaced_sha256},
        {"recipe", entry.origin.recipe}, {"scan", entry.origin.scan},
        {"labels", entry.origin.labels}};
  }
  add_notes(json, notes_);
  return text_of(json, 1, /*ascii=*/false) + '\n';
}

std::string ResultRecord::name_of(const fs::path& file) const {
  return as_in_json(file.lexically_relative(main_file_.parent_path()));
}

const ResultRecord::Entry* ResultRecord::entry_of(const fs::path& file) const {
  const auto found = entries_.find(name_of(file));
  return found == entries_.end() ? nullptr : &found->second;
}

std::string ResultRecord::present_digest(const fs::path& file, const Entry& entry) {
  // Saved probabilities take gigabytes, so a large file with its old size and time is not read.
  constexpr int64_t kLargeBytes = 64'000'000;
  if (entry.bytes > kLargeBytes && size_and_time(file) == std::pair(entry.bytes, entry.modified))
    return entry.sha256;
  return digest_of_file(file);
}

Standing ResultRecord::standing(const fs::path& file,
                                const std::vector<InputIdentity>& scan) const {
  if (!is_present(file)) return Standing::kAbsent;
  const Entry* entry = entry_of(file);
  if (entry == nullptr) return Standing::kUnknown;
  if (!is_same_scan(scan_, scan)) return Standing::kOfAnotherScan;
  const std::string digest = present_digest(file, *entry);
  const bool unchanged =
      !digest.empty() && (digest == entry->sha256 || digest == entry->replaced_sha256);
  return unchanged ? Standing::kOurs : Standing::kEdited;
}

std::optional<Origin> ResultRecord::recorded_origin(const fs::path& file) const {
  const Entry* entry = entry_of(file);
  return entry == nullptr ? std::nullopt : std::optional(entry->origin);
}

bool ResultRecord::is_outdated(const std::string& recipe,
                               const std::vector<InputIdentity>& scan) const {
  const Entry* entry = entry_of(main_file_);
  if (entry == nullptr) return false;
  const Origin wanted{recipe.empty() ? entry->origin.recipe : recipe,
                      scan.empty() ? entry->origin.scan : digest_of_scan(scan),
                      entry->origin.labels};
  if (entry->origin.scan != wanted.scan) return true;
  if (entry->origin == wanted &&
      size_and_time(main_file_) == std::pair(entry->bytes, entry->modified))
    return false;
  return standing(main_file_, scan) != Standing::kEdited && !holds(main_file_, wanted);
}

bool ResultRecord::holds(const fs::path& file, const Origin& origin) const {
  const Entry* entry = entry_of(file);
  return entry != nullptr && entry->origin == origin &&
         present_digest(file, *entry) == entry->sha256;
}

void ResultRecord::set_maker(std::string recipe, std::vector<InputIdentity> scan, CaseNotes notes) {
  notes_ = std::move(notes);
  recipe_ = std::move(recipe);
  scan_ = std::move(scan);
}

void ResultRecord::add(const fs::path& file, const fs::path& written, const Origin& origin) {
  Entry& entry = entries_[name_of(file)];
  std::string replaced = entry.sha256.empty() ? "" : present_digest(file, entry);
  if (replaced != entry.sha256 && replaced != entry.replaced_sha256) replaced.clear();
  const auto [bytes, modified] = size_and_time(written);
  entry = {bytes, modified, digest_of_file(written), replaced, origin};
}

}  // namespace tileseg
