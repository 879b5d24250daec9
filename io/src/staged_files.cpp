#include "staged_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <set>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// Of the hidden folder's name. It tells whose the folder is, and stays short.
std::string staging_prefix(const fs::path& main_file) {
  return ".tileseg-" + std::to_string(std::hash<std::string>()(main_file.filename())) + "-";
}

fs::path or_here(const fs::path& folder) { return folder.empty() ? "." : folder; }

std::error_code last_error() { return {errno, std::generic_category()}; }

void require_written(const fs::path& file, const std::error_code& error) {
  if (error) throw OutputError(file.string() + ": cannot be written: " + error.message());
}

/// A network disk may report only now that it is full.
std::error_code flush_to_disk(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return last_error();
  const bool failed = fsync(descriptor) != 0 && errno != EINVAL;  // EINVAL: it has no such notion
  const std::error_code error = failed ? last_error() : std::error_code();
  close(descriptor);
  return error;
}

}  // namespace

StagedFiles::StagedFiles(const fs::path& main_file) : main_file_(main_file) {
  const fs::path folder = or_here(main_file.parent_path());
  std::string name = folder / (staging_prefix(main_file) + "XXXXXX");
  if (mkdtemp(name.data()) == nullptr)
    throw OutputError(folder.string() + ": cannot write there: " + last_error().message());
  staging_ = name;
  lock_ = open(name.c_str(), O_RDONLY | O_CLOEXEC);
  flock(lock_, LOCK_EX);
}

StagedFiles::~StagedFiles() {
  std::error_code left_behind;
  fs::remove_all(staging_, left_behind);
  close(lock_);
}

void StagedFiles::write(const fs::path& file, const std::function<void(const fs::path&)>& writer) {
  const fs::path staged = staging_ / file.lexically_relative(main_file_.parent_path());
  std::error_code error;
  fs::create_directory(staged.parent_path(), error);
  require_written(file, error);
  try {
    writer(staged);
  } catch (const OutputError& failure) {
    throw OutputError(file.string() + ": cannot be written: " + failure.what());
  }
}

void StagedFiles::write_text(const fs::path& file, std::string_view text) {
  write(file, [&](const fs::path& staged) {
    std::ofstream stream(staged, std::ios::binary);
    stream << text;
    stream.close();
    if (!stream) throw OutputError(last_error().message());
  });
}

void StagedFiles::commit() {
  const fs::path folder = main_file_.parent_path();
  // Some formats write a second file for their data, so the folder says what there is.
  std::vector<fs::path> names;
  for (const auto& entry : fs::recursive_directory_iterator(staging_)) {
    if (entry.is_directory()) continue;
    names.push_back(entry.path().lexically_relative(staging_));
    require_written(folder / names.back(), flush_to_disk(entry.path()));
  }
  std::ranges::partition(names,
                         [&](const fs::path& name) { return name != main_file_.filename(); });
  // An earlier run's main file must not vouch for a set that is half replaced.
  if (names.size() > 1) unlink(main_file_.c_str());
  for (const fs::path& name : names) {
    std::error_code error;
    fs::rename(staging_ / name, folder / name, error);
    require_written(folder / name, error);
  }
}

void write_text_file(const fs::path& file, std::string_view text) {
  StagedFiles files(file);
  files.write_text(file, text);
  files.commit();
}

void prepare_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) throw OutputError(folder.string() + ": cannot make this folder: " + error.message());
  const StagedFiles trial(folder / "trial");
}

void remove_abandoned_staging(const fs::path& folder, const std::vector<fs::path>& main_files) {
  std::set<std::string> prefixes;
  for (const fs::path& file : main_files) prefixes.insert(staging_prefix(file));
  std::error_code left_behind;
  for (const fs::path& path : fs::directory_iterator(or_here(folder), left_behind)) {
    const std::string name = path.filename();
    if (!prefixes.contains(name.substr(0, name.rfind('-') + 1))) continue;
    const int lock = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (lock < 0) continue;
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
      fs::remove_all(path, left_behind);
    close(lock);
  }
}

}  // namespace tileseg
