#include "staged_files.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "tileseg/errors.h"

namespace tileseg {

namespace fs = std::filesystem;

StagedFiles::StagedFiles(const fs::path& folder) : folder_(folder.empty() ? "." : folder) {
  std::string name = folder_ / ".tileseg-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw OutputError(folder_.string() +
                      ": cannot write there: " + std::generic_category().message(errno));
  }
  staging_ = name;
}

StagedFiles::~StagedFiles() {
  std::error_code left_behind;
  fs::remove_all(staging_, left_behind);
}

void StagedFiles::write(const fs::path& file, const std::function<void(const fs::path&)>& writer) {
  try {
    writer(staging_ / file.filename());
  } catch (const OutputError& error) {
    throw OutputError(file.string() + ": cannot be written: " + error.what());
  }
}

void StagedFiles::write_text(const fs::path& file, std::string_view text) {
  write(file, [&](const fs::path& staged) {
    std::ofstream stream(staged, std::ios::binary);
    stream << text;
    stream.close();
    if (!stream) throw OutputError(std::generic_category().message(errno));
  });
}

void StagedFiles::commit(const fs::path& last) {
  // Some formats write a second file for their data, so the folder says what there is.
  std::vector<fs::path> names;
  for (const auto& entry : fs::directory_iterator(staging_))
    names.push_back(entry.path().filename());
  std::ranges::partition(names, [&](const fs::path& name) { return name != last.filename(); });
  for (const fs::path& name : names) {
    std::error_code error;
    fs::rename(staging_ / name, folder_ / name, error);
    if (error)
      throw OutputError((folder_ / name).string() + ": cannot be written: " + error.message());
  }
}

}  // namespace tileseg
