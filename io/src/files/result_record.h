// What made a result, and which files belong to it. docs/overwriting.md describes the format.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tileseg/uncertainty.h"

namespace tileseg {

/// The hidden folder beside results that holds their records.
inline constexpr const char* kRecordFolder = ".tileseg";

/// One input, by digests alone, since its path may hold a patient's name.
struct InputIdentity {
  std::string place;     ///< The digest of its real path, and of a DICOM series' identifier.
  std::string stamp;     ///< The digest of its files' paths, sizes and times, to detect changes.
  std::string contents;  ///< Empty if they cannot be read.
};

/// The contents of a scan's channels, as one digest.
std::string digest_of_scan(const std::vector<InputIdentity>& scan);

/// What a file was made from, as digests.
struct Origin {
  std::string recipe;  ///< The digest of the weights and the settings that change labels.
  std::string scan;
  std::string labels;  ///< The digest of a cascade's earlier labels, or of a described mask.

  bool operator==(const Origin&) const = default;
};

/// What was learnt about a case while its result was made. It is the same for any run of the case.
struct CaseNotes {
  std::vector<std::string> warnings;  ///< They name no input's path.
  std::optional<Uncertainty> uncertainty;
};

/// Whose a file is.
enum class Standing : uint8_t {
  kAbsent,
  kOurs,           ///< tileseg wrote it, and it has not changed.
  kOfAnotherScan,  ///< It was written for a scan that only shares the case's name.
  kEdited,
  kUnknown,  ///< There is no record of it.
};

/// The record of the result whose main file is given, such as a mask.
class ResultRecord {
 public:
  /// A record that is absent, damaged or of a later version knows no file.
  explicit ResultRecord(std::filesystem::path main_file);

  std::filesystem::path path() const;
  std::string text() const;

  /// The scan that the result was made from, by channel. Empty if that is not known.
  const std::vector<InputIdentity>& scan() const { return scan_; }

  /// The JSON object of the command that wrote last, as set_maker() got it.
  const std::string& recipe() const { return recipe_; }
  const CaseNotes& notes() const { return notes_; }
  /// Whether the main file has an entry, even if it has been edited since.
  bool knows_main_file() const { return entry_of(main_file_) != nullptr; }

  /// Reads the file. `scan` is what the caller works on, or empty if that is of no account.
  Standing standing(const std::filesystem::path& file,
                    const std::vector<InputIdentity>& scan = {}) const;
  /// Returns the origin as it was recorded, without a look at the file.
  std::optional<Origin> recorded_origin(const std::filesystem::path& file) const;
  /// Whether the main file was made from another scan, or with another recipe and not edited since.
  /// An empty argument matches any. A file that looks untouched is not read.
  bool is_outdated(const std::string& recipe, const std::vector<InputIdentity>& scan) const;
  /// Whether the file is there, unchanged, and of this origin.
  bool holds(const std::filesystem::path& file, const Origin& origin) const;

  /// `recipe` is a JSON object.
  void set_maker(std::string recipe, std::vector<InputIdentity> scan, CaseNotes notes);
  /// Enters `written`, which is about to become `file`. If that replaces a file of ours, it stays
  /// known, so that a kill between the record's arrival and the file's leaves nothing unexplained.
  void add(const std::filesystem::path& file, const std::filesystem::path& written,
           const Origin& origin);

 private:
  struct Entry {
    int64_t bytes = 0;
    int64_t modified = 0;  ///< The time of the last change, in nanoseconds.
    std::string sha256;
    std::string replaced_sha256;
    Origin origin;
  };

  std::string name_of(const std::filesystem::path& file) const;
  const Entry* entry_of(const std::filesystem::path& file) const;
  static std::string present_digest(const std::filesystem::path& file, const Entry& entry);

  std::filesystem::path main_file_;
  std::string recipe_ = "{}";
  std::vector<InputIdentity> scan_;
  CaseNotes notes_;
  std::map<std::string, Entry> entries_;  ///< The keys are paths from the main file's folder.
};

}  // namespace tileseg
