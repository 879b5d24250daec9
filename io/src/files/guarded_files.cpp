#include "files/guarded_files.h"

#include <sstream>

#include "files/digest.h"
#include "files/json_file.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

void commit_with_record(StagedFiles& staged, ResultRecord record, const Provenance& provenance) {
  record.set_maker(provenance.recipe, provenance.scan, provenance.notes);
  for (const fs::path& file : staged.files())
    record.add(file, staged.staged_path(file), provenance.origin_of(file));
  staged.write_text(record.path(), record.text());
  make_record_folder(staged.main_file().parent_path());
  staged.commit(record.path());
}

bool holds_json(const fs::path& file, const std::string& text) {
  if (!is_file(file)) return false;
  std::ostringstream stored;
  stored << std::ifstream(file, std::ios::binary).rdbuf();
  const auto parse = [](const std::string& json) {
    return nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  };
  return stored.str() == text || parse(stored.str()) == parse(text);
}

}  // namespace

Origin Provenance::origin_of(const fs::path& file) const {
  const auto mask = described_masks.find(file);
  return {digest_of_text(recipe), digest_of_scan(scan),
          mask == described_masks.end() ? earlier_labels : mask->second};
}

Provenance made_by(const std::string& command, std::vector<InputIdentity> scan) {
  return {nlohmann::json{{"command", command}}.dump(), std::move(scan)};
}

std::string objection_to_staged(const fs::path& file, const StagedFiles& staged,
                                const ResultRecord& record, const OutputGuard& guard,
                                const Provenance& provenance) {
  Standing standing = record.standing(file, provenance.scan);
  // Nothing is lost where the same bytes take a file's place.
  if (standing == Standing::kUnknown &&
      digest_of_file(file) == digest_of_file(staged.staged_path(file)))
    standing = Standing::kOurs;
  return guard.objection(file, standing);
}

void commit_result(StagedFiles& staged, const OutputGuard& guard, const Provenance& provenance) {
  const ResultRecord record(staged.main_file());
  for (const fs::path& file : staged.files())
    refuse<OutputError>(objection_to_staged(file, staged, record, guard, provenance));
  commit_with_record(staged, record, provenance);
}

void commit_named_files(StagedFiles& staged, const std::vector<fs::path>& named) {
  OutputGuard guard;
  for (const fs::path& file : named) guard.allow(file);
  commit_result(staged, guard, made_by("write"));
}

fs::path make_record_folder(const fs::path& folder) {
  const fs::path records = folder / kRecordFolder;
  std::error_code reported_by_the_first_write;
  if (fs::create_directory(records, reported_by_the_first_write)) {
    fs::permissions(records, fs::status(records / "..", reported_by_the_first_write).permissions(),
                    reported_by_the_first_write);
  }
  return records;
}

void refuse_run(const std::vector<std::string>& objections) {
  if (objections.empty()) return;
  const std::string others =
      " (" + std::to_string(objections.size()) + " files are in the way; nothing was written)";
  throw OptionError(objections.front() + (objections.size() > 1 ? others : ""));
}

FolderDescription changes_in(const fs::path& folder, FolderDescription description) {
  std::erase_if(description,
                [&](const auto& file) { return holds_json(folder / file.first, file.second); });
  return description;
}

void check_description(const fs::path& folder, const FolderDescription& description,
                       const OutputGuard& guard) {
  for (const auto& [name, text] : changes_in(folder, description)) {
    const fs::path file = folder / name;
    // Another task of the same cohort may write it at any moment, so it is compared last again.
    const std::string objection =
        is_present(file) ? guard.objection_to_description(file, ResultRecord(file).standing(file))
                         : "";
    if (!objection.empty() && !holds_json(file, text)) throw OptionError(objection);
  }
}

void write_description(const fs::path& folder, const FolderDescription& description) {
  for (const auto& [name, text] : changes_in(folder, description)) {
    StagedFiles staged(folder / name);
    staged.write_text(folder / name, text);
    commit_with_record(staged, ResultRecord(folder / name), made_by("describe"));
  }
}

}  // namespace tileseg
