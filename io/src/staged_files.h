// Files that appear whole or not at all.
#pragma once

#include <filesystem>
#include <functional>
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

  /// Flushes every file to the disk and moves it out, the main one last.
  void commit();

 private:
  std::filesystem::path main_file_;
  std::filesystem::path staging_;
  int lock_ = -1;  ///< Tells other runs that the folder is in use.
};

/// One file that appears whole or not at all.
void write_text_file(const std::filesystem::path& file, std::string_view text);

/// Makes the folder and shows that it can be written.
void prepare_folder(const std::filesystem::path& folder);

/// Removes from `folder` what a killed run had staged for any of these main files.
void remove_abandoned_staging(const std::filesystem::path& folder,
                              const std::vector<std::filesystem::path>& main_files);

}  // namespace tileseg
