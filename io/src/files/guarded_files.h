// Writes results past the guard, each together with its record.
#pragma once

#include "files/output_guard.h"
#include "files/staged_files.h"

namespace tileseg {

/// What a result is made from.
struct Provenance {
  std::string recipe;  ///< A JSON object of the weights and the settings that change labels.
  std::vector<InputIdentity> scan;
  std::string earlier_labels;  ///< The digest of a cascade's earlier labels.
  /// For each file that only describes the mask, such as a table, the mask's digest.
  std::map<std::filesystem::path, std::string> described_masks;
  CaseNotes notes;

  Origin origin_of(const std::filesystem::path& file) const;
};

/// The provenance for a command whose results are never resumed.
Provenance made_by(const std::string& command, std::vector<InputIdentity> scan = {});

/// The guard's objection to one of the staged files, whose result has this record.
std::string objection_to_staged(const std::filesystem::path& file, const StagedFiles& staged,
                                const ResultRecord& record, const OutputGuard& guard,
                                const Provenance& provenance);

/// Commits the staged files and their record. The guard is asked again now, because a file may have
/// been edited while the result was computed. Throws OutputError.
void commit_result(StagedFiles& staged, const OutputGuard& guard, const Provenance& provenance);

/// Commits files that a program has named one by one, which counts as `overwrite` for them.
void commit_named_files(StagedFiles& staged, const std::vector<std::filesystem::path>& named);

/// Makes the folder of records within `folder` if need be, open to all who may write there, and
/// returns it.
std::filesystem::path make_record_folder(const std::filesystem::path& folder);

/// Throws OptionError with the first of the objections to a run, and their number.
void refuse_run(const std::vector<std::string>& objections);

/// dataset.json and plans.json by their names, as they go beside a folder's results.
using FolderDescription = std::map<std::string, std::string>;

/// Returns the entries whose files in the folder hold other JSON. The layout does not count.
FolderDescription changes_in(const std::filesystem::path& folder, FolderDescription description);
/// Throws OptionError if one of them may not be replaced.
void check_description(const std::filesystem::path& folder, const FolderDescription& description,
                       const OutputGuard& guard);
void write_description(const std::filesystem::path& folder, const FolderDescription& description);

}  // namespace tileseg
