// Files that appear whole or not at all.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace tileseg {

/// Files are written under their real names in a hidden folder beside their destination, and
/// moved out together. The folder, with whatever was not committed, goes with this object.
/// Everything throws OutputError, naming the destination.
class StagedFiles {
 public:
  explicit StagedFiles(const std::filesystem::path& folder);
  StagedFiles(const StagedFiles&) = delete;
  StagedFiles& operator=(const StagedFiles&) = delete;
  ~StagedFiles();

  /// Calls `writer` with the path at which to write what is to become `file`.
  void write(const std::filesystem::path& file,
             const std::function<void(const std::filesystem::path&)>& writer);
  void write_text(const std::filesystem::path& file, std::string_view text);

  /// A place for temporary data on the destination's disk, to be removed before commit().
  std::filesystem::path scratch_file() const { return staging_ / ".scratch"; }

  /// Moves every file out; `last`, whose presence marks the set as complete, goes last.
  void commit(const std::filesystem::path& last);

 private:
  std::filesystem::path folder_;
  std::filesystem::path staging_;
};

}  // namespace tileseg
