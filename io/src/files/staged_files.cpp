#include "files/staged_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "files/paths.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// Of the hidden folder's name. It tells whose the folder is, and stays short.
std::string staging_prefix(const fs::path& main_file) {
  return ".tileseg-" + std::to_string(std::hash<std::string>()(main_file.filename())) + "-";
}

/// It follows the prefix, and tells on which node the folder's lock holds.
std::string node_mark() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  return std::to_string(std::hash<std::string_view>()(host.data())) + ".";
}

bool has_rested_for_a_day(const fs::path& staging) {
  const auto day_ago = fs::file_time_type::clock::now() - std::chrono::hours(24);
  std::error_code gone;
  bool rested = fs::last_write_time(staging, gone) < day_ago;
  for (fs::recursive_directory_iterator entry(staging, gone), end; !gone && entry != end;
       entry.increment(gone))
    rested = rested && entry->last_write_time(gone) < day_ago;
  return rested && !gone;
}

fs::path or_here(const fs::path& folder) { return folder.empty() ? "." : folder; }

std::error_code last_error() { return {errno, std::generic_category()}; }

void require_written(const fs::path& file, const std::error_code& error) {
  if (error) throw OutputError(file.string() + ": cannot be written: " + error.message());
}

}  // namespace

std::error_code flush_to_disk(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return last_error();
  // One call for the whole disk is quicker than one for each of a store's chunks.
  const int status = is_store(file) || is_folder(file) ? syncfs(descriptor) : fsync(descriptor);
  const bool failed = status != 0 && errno != EINVAL;  // EINVAL: it has no such notion
  const std::error_code error = failed ? last_error() : std::error_code();
  close(descriptor);
  return error;
}

StagedFiles::StagedFiles(const fs::path& main_file) : main_file_(main_file) {
  const fs::path folder = or_here(main_file.parent_path());
  // Another run may take the folder for abandoned in the moment before it is locked.
  for (int attempt = 0; attempt < 3 && !is_folder(staging_); ++attempt) {
    if (lock_ >= 0) close(lock_);
    std::string name = folder / (staging_prefix(main_file) + node_mark() + "XXXXXX");
    if (mkdtemp(name.data()) == nullptr)
      throw OutputError(folder.string() + ": cannot write there: " + last_error().message());
    staging_ = name;
    lock_ = open(name.c_str(), O_RDONLY | O_CLOEXEC);
    flock(lock_, LOCK_EX);
  }
}

StagedFiles::~StagedFiles() {
  std::error_code left_behind;
  fs::remove_all(staging_, left_behind);
  close(lock_);
}

fs::path StagedFiles::name_of(const fs::path& file) const {
  return file.lexically_relative(main_file_.parent_path());
}

fs::path StagedFiles::staged_path(const fs::path& file) const { return staging_ / name_of(file); }

std::vector<fs::path> StagedFiles::files() const {
  std::vector<fs::path> files;
  files.reserve(names_.size());
  for (const fs::path& name : names_) files.push_back(main_file_.parent_path() / name);
  return files;
}

void StagedFiles::require_intact() const {
  const auto is_there = [&](const fs::path& name) { return is_file(staging_ / name); };
  if (is_folder(staging_) && std::ranges::all_of(names_, is_there)) return;
  throw OutputError(main_file_.string() + ": cannot be written: something else has removed " +
                    staging_.string() + ", where its files were waiting");
}

void StagedFiles::write(const fs::path& file, const std::function<void(const fs::path&)>& writer) {
  require_intact();
  const fs::path staged = staged_path(file);
  std::error_code error;
  if (name_of(file).has_parent_path()) fs::create_directory(staged.parent_path(), error);
  require_written(file, error);
  try {
    writer(staged);
  } catch (const OutputError& failure) {
    throw OutputError(file.string() + ": cannot be written: " + failure.what());
  }
  names_.insert(name_of(file));
  for (const auto& entry : fs::directory_iterator(staged.parent_path(), error)) {
    if (!is_folder(entry.path())) names_.insert(entry.path().lexically_relative(staging_));
  }
  require_intact();
}

void StagedFiles::discard(const fs::path& file) {
  names_.erase(name_of(file));
  std::error_code goes_with_the_folder;
  fs::remove_all(staged_path(file), goes_with_the_folder);
}

void StagedFiles::write_text(const fs::path& file, std::string_view text) {
  write(file, [&](const fs::path& staged) {
    std::ofstream stream(staged, std::ios::binary);
    stream << text;
    stream.close();
    if (!stream) throw OutputError(last_error().message());
  });
}

void StagedFiles::commit(const fs::path& record) {
  const fs::path folder = main_file_.parent_path();
  require_intact();
  std::error_code error;
  for (const fs::path& name : names_) {
    require_written(folder / name, flush_to_disk(staging_ / name));
    if (name.has_parent_path()) fs::create_directory(folder / name.parent_path(), error);
    require_written(folder / name, error);
  }
  // A store cannot be renamed over, so it goes into the hidden folder, and is removed with that.
  int replaced = 0;
  const auto remove = [&](const fs::path& file) {
    if (is_store(file)) {
      fs::rename(file, staging_ / (".replaced-" + std::to_string(replaced++)), error);
      require_written(file, error);
    } else {
      unlink(file.c_str());
    }
  };
  const auto move_out = [&](const fs::path& name) {
    if (is_store(staging_ / name)) remove(folder / name);
    fs::rename(staging_ / name, folder / name, error);
    require_written(folder / name, error);
  };
  if (!record.empty() && names_.erase(name_of(record)) > 0) move_out(name_of(record));
  const bool has_main_file = names_.erase(main_file_.filename()) > 0;
  // An earlier run's main file must not vouch for a set that is half replaced.
  if (has_main_file && !names_.empty()) remove(main_file_);
  std::ranges::for_each(std::exchange(names_, {}), move_out);
  if (has_main_file) move_out(main_file_.filename());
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
    const size_t prefix_size = name.rfind('-') + 1;
    if (!prefixes.contains(name.substr(0, prefix_size))) continue;
    if (!name.substr(prefix_size).starts_with(node_mark()) && !has_rested_for_a_day(path)) continue;
    const int lock = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (lock < 0) continue;
    if (flock(lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
      fs::remove_all(path, left_behind);
    close(lock);
  }
}

}  // namespace tileseg
