// Files that appear whole or not at all.
#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string_view>
#include <vector>

namespace tileseg {

/// Files are written under their real names in a hidden folder beside their destination, and
/// moved out together. The folder, with whatever was not committed, goes with this object.
/// Everything throws OutputError, naming the destination.
class StagedFiles {
 public:
  /// The presence of `main_file` marks the set as complete. The others lie in or below its folder.
  explicit StagedFiles(const std::filesystem::path& main_file);
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  /// Calls `writer` with the path at which to write what is to become `file`.
  void write(const std::filesystem::path& file,
             const std::function<void(const std::filesystem::path&)>& writer);
  void write_text(const std::filesystem::path& file, std::string_view text);
  void discard(const std::filesystem::path& file);

  const std::filesystem::path& main_file() const { return main_file_; }
  /// The destinations so far, with the second file that some formats write for their data.
  std::vector<std::filesystem::path> files() const;
  std::filesystem::path staged_path(const std::filesystem::path& file) const;

  /// Flushes every file to the disk and moves it out: `record` first, and the main one last.
  void commit(const std::filesystem::path& record = {});

 private:
  std::filesystem::path name_of(const std::filesystem::path& file) const;
  /// Throws if the hidden folder, or anything that was written there, has gone.
  void require_intact() const;

  std::filesystem::path main_file_;
  std::filesystem::path staging_;
  std::set<std::filesystem::path> names_;  ///< The paths within the hidden folder.
  int lock_ = -1;                          ///< Tells this node's other runs that it is in use.
};

/// Waits until a file, or all within a folder, is on the disk. A network disk may report only now
/// that it is full.
std::error_code flush_to_disk(const std::filesystem::path& file);

/// One file that appears whole or not at all.
void write_text_file(const std::filesystem::path& file, std::string_view text);

/// Makes the folder and shows that it can be written.
void prepare_folder(const std::filesystem::path& folder);

/// Removes from `folder` what a killed run had staged for any of these main files. Locks do not
/// reach across the nodes of NFS or Lustre, so another node's folder must have rested for a day.
void remove_abandoned_staging(const std::filesystem::path& folder,
                              const std::vector<std::filesystem::path>& main_files);

}  // namespace tileseg
