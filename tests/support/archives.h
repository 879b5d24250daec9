// Zip archives for tests: checkpoints, exported models and .npz files.
#pragma once

#include <zip.h>

#include <map>

#include "support/files.h"

namespace tileseg {

using Archive = std::map<std::string, std::string>;

/// A string as a checkpoint's pickle holds it.
inline std::string pickled(const std::string& text) {
  std::string bytes = "X";
  for (const unsigned shift : {0, 8, 16, 24}) bytes += static_cast<char>(text.size() >> shift);
  return bytes + text;
}

inline Archive read_archive(const fs::path& file) {
  zip_t* zip = zip_open(file.c_str(), ZIP_RDONLY, nullptr);
  if (zip == nullptr) throw std::runtime_error(file.string() + " is no zip archive");
  Archive entries;
  for (int64_t i = 0; i < zip_get_num_entries(zip, 0); ++i) {
    zip_stat_t status;
    zip_stat_index(zip, i, 0, &status);
    std::string& bytes = entries[status.name] = std::string(status.size, '\0');
    zip_file_t* entry = zip_fopen_index(zip, i, 0);
    EXPECT_EQ(zip_fread(entry, bytes.data(), bytes.size()), std::ssize(bytes));
    zip_fclose(entry);
  }
  zip_discard(zip);
  return entries;
}

inline void write_archive(const fs::path& file, const Archive& entries,
                          int32_t method = ZIP_CM_STORE) {
  zip_t* zip = zip_open(file.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, bytes] : entries) {
    const int64_t index =
        zip_file_add(zip, name.c_str(), zip_source_buffer(zip, bytes.data(), bytes.size(), 0), 0);
    zip_set_file_compression(zip, index, method, 0);
  }
  EXPECT_EQ(zip_close(zip), 0);
}

}  // namespace tileseg
