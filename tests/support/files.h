// Files for tests.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

namespace tileseg {

namespace fs = std::filesystem;

/// The folder of one case from oracle/make_fixtures.py.
inline fs::path fixture(const std::string& name) {
  return fs::path(TILESEG_SOURCE_DIR) / "tests/data/cases" / name;
}

inline std::string read_file(const fs::path& file) {
  EXPECT_TRUE(fs::is_regular_file(file)) << file;
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void write_file(const fs::path& file, const std::string& bytes) {
  fs::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
}

/// Fails the test unless `text` holds `from`.
inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// Without the folder of records, which lies beside every result.
inline std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) names.insert(entry.path().filename());
  names.erase(".tileseg");
  return names;
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = fs::temp_directory_path() / "tileseg-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("no temporary folder");
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code left_behind;
    fs::remove_all(path_, left_behind);
  }

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

  /// Copies a file or folder to `name` within this one, and returns the copy's path.
  fs::path copy(const fs::path& source, const fs::path& name) const {
    fs::create_directories((path_ / name).parent_path());
    fs::copy(source, path_ / name, fs::copy_options::recursive);
    return path_ / name;
  }

 private:
  fs::path path_;
};

}  // namespace tileseg
