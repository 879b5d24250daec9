// Questions to the file system. What cannot be reached counts as absent.
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>
#include <vector>

#include "files/text.h"
#include "tileseg/errors.h"

namespace tileseg {

inline bool is_present(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

/// The ending in lower case. Empty unless it starts with a letter, so a UID has none.
inline std::string word_ending(const std::filesystem::path& path) {
  const std::string ending = lower_case(path.extension());
  return ending.size() > 1 && std::isalpha(static_cast<unsigned char>(ending[1])) != 0 ? ending
                                                                                       : "";
}

inline bool has_zarr_metadata(const std::filesystem::path& folder) {
  return std::ranges::any_of(std::array{"zarr.json", ".zarray", ".zattrs", ".zgroup"},
                             [&](const char* name) { return is_present(folder / name); });
}

/// Whether the path is a Zarr store, or a group or array within one. Such a directory is one image,
/// so it counts as a file and not as a folder.
inline bool is_store(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable) &&
         (word_ending(path) == ".zarr" || has_zarr_metadata(path));
}

/// Returns the nearest directory on a store's path whose name ends in .zarr, or else the store.
inline std::filesystem::path store_around(const std::filesystem::path& store) {
  std::filesystem::path own = (store / "").lexically_normal().parent_path();
  for (std::filesystem::path place = own; place.has_relative_path(); place = place.parent_path()) {
    if (word_ending(place) == ".zarr") return place;
  }
  return own;
}

inline bool is_file(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_regular_file(path, unreadable) || is_store(path);
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable) && !is_store(path);
}

/// One spelling for all paths that lead to a file or folder, whether it exists yet or not.
inline std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code unreadable;
  const auto real = std::filesystem::weakly_canonical(std::filesystem::absolute(path), unreadable);
  return (unreadable ? path : real) / "";  // a folder may be given with or without the slash
}

struct FolderEntries {
  std::vector<std::filesystem::path> files;  ///< Broken links count, so they get reported.
  std::vector<std::filesystem::path> folders;
};

/// Sorted, and without hidden entries, pipes and devices. Throws InputError.
inline FolderEntries list_folder(const std::filesystem::path& folder) {
  FolderEntries entries;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    std::error_code broken;
    if (entry.path().filename().string().starts_with('.') || entry.is_other(broken)) continue;
    (entry.is_directory(broken) && !is_store(entry.path()) ? entries.folders : entries.files)
        .push_back(entry.path());
  }
  if (error) throw InputError(folder.string() + ": " + error.message());
  std::ranges::sort(entries.files);
  std::ranges::sort(entries.folders);
  return entries;
}

}  // namespace tileseg
