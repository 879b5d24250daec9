// The files of models, on disk or in a zip. A path may lead through a zip as through a folder:
// models.zip/Dataset004_Hippocampus/nnUNetTrainer__nnUNetPlans__2d/plans.json.
#pragma once

#include <optional>
#include <vector>

#include "checkpoint.h"

namespace tileseg {

/// Absolute, and without dots or a slash at the end, so that it has a name and a parent. Links keep
/// their names.
std::filesystem::path spelled_out(const std::filesystem::path& path);

class ModelFiles {
 public:
  /// Opens the zip that `path` is or leads through, if any. Throws ModelError.
  explicit ModelFiles(const std::filesystem::path& path);

  bool is_zipped() const { return zip_.has_value(); }
  bool is_file(const std::filesystem::path& path) const;
  bool is_folder(const std::filesystem::path& path) const;
  /// Sorted; none if the folder cannot be listed.
  std::vector<std::string> subfolders(const std::filesystem::path& folder) const;

  // These throw ModelError.

  /// Returns the file's text, without a byte order mark.
  std::string read_json(const std::filesystem::path& file) const;
  void read_in_chunks(const std::filesystem::path& file, const ChunkReader& use) const;
  /// Returns the size in bytes, which for a file in a zip is the unpacked one.
  int64_t size_of(const std::filesystem::path& file) const;
  /// One in a zip is unpacked into a temporary file without a name, so no crash leaves it behind.
  Checkpoint open_checkpoint(const std::filesystem::path& file) const;

 private:
  /// The name that `path` has in the zip, empty for the zip itself; nothing if it lies outside.
  std::optional<std::string> entry_at(const std::filesystem::path& path) const;

  std::optional<ZipArchive> zip_;
};

}  // namespace tileseg
