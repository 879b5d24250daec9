#include "model_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <set>

#include "json_field.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// A checkpoint is a zip too, but holds no models.
bool is_zip_of_models(const fs::path& file) {
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable)) return false;
  if (file.extension() == ".pth" || file.extension() == ".model") return false;
  std::string start(2, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start == "PK" || file.extension() == ".zip";
}

std::string as_prefix(const std::string& folder) {
  return folder.empty() || folder.ends_with('/') ? folder : folder + '/';
}

[[noreturn]] void fail_to_unpack(const fs::path& file, const std::string& reason) {
  throw ModelError(file.string() + ": cannot be unpacked into the temporary folder (" + reason +
                   "); set TMPDIR to another, or unpack the zip");
}

/// Null, with errno set, if there can be none. Unlike std::tmpfile, it follows TMPDIR.
OpenFile nameless_file_in(const fs::path& folder) {
  std::string name = folder / "tileseg-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) return {nullptr, std::fclose};
  unlink(name.c_str());
  return {fdopen(descriptor, "w+b"), std::fclose};
}

}  // namespace

fs::path spelled_out(const fs::path& path) {
  fs::path whole;
  for (const fs::path& step : fs::absolute(path)) {
    std::error_code unreadable;
    if (step == "..") {
      whole = (fs::is_symlink(whole, unreadable) ? fs::canonical(whole, unreadable) : whole)
                  .parent_path();
    } else if (step != "." && !step.empty()) {
      whole /= step;
    }
  }
  return whole;
}

ModelFiles::ModelFiles(const fs::path& path) {
  fs::path existing = path;
  std::error_code unreadable;
  while (existing.has_relative_path() && !fs::exists(existing, unreadable)) {
    existing = existing.parent_path();
  }
  if (is_zip_of_models(existing)) zip_.emplace(open_file(existing), existing, "a zip of models");
}

std::optional<std::string> ModelFiles::entry_at(const fs::path& path) const {
  if (!zip_ || path.empty()) return std::nullopt;
  const fs::path inner = spelled_out(path).lexically_relative(spelled_out(zip_->name()));
  if (inner.empty() || *inner.begin() == "..") return std::nullopt;
  return inner == "." ? "" : inner.string();
}

bool ModelFiles::is_file(const fs::path& path) const {
  const auto entry = entry_at(path);
  std::error_code unreadable;
  return zip_ && entry ? zip_->entries().contains(*entry) : fs::is_regular_file(path, unreadable);
}

bool ModelFiles::is_folder(const fs::path& path) const {
  const auto entry = entry_at(path);
  std::error_code unreadable;
  if (!zip_ || !entry) return fs::is_directory(path, unreadable);
  const auto first = zip_->entries().lower_bound(as_prefix(*entry));
  return entry->empty() ||
         (first != zip_->entries().end() && first->first.starts_with(as_prefix(*entry)));
}

std::vector<std::string> ModelFiles::subfolders(const fs::path& folder) const {
  std::set<std::string> names;
  if (const auto entry = entry_at(folder); zip_ && entry) {
    const std::string prefix = as_prefix(*entry);
    for (auto file = zip_->entries().lower_bound(prefix);
         file != zip_->entries().end() && file->first.starts_with(prefix); ++file) {
      const size_t slash = file->first.find('/', prefix.size());
      if (slash == std::string::npos) continue;
      names.insert(file->first.substr(prefix.size(), slash - prefix.size()));
    }
  } else {
    std::error_code unreadable;
    for (const auto& child : fs::directory_iterator(folder, unreadable)) {
      if (child.is_directory(unreadable)) names.insert(child.path().filename());
    }
  }
  return {names.begin(), names.end()};
}

std::string ModelFiles::read_json(const fs::path& file) const {
  const auto entry = entry_at(file);
  if (!zip_ || !entry) return read_json_text(file);
  return read_json_text(file, zip_->size_of(*entry),
                        [&](char* target) { zip_->read(*entry, target); });
}

void ModelFiles::read_in_chunks(const fs::path& file, const ChunkReader& use) const {
  if (const auto entry = entry_at(file); zip_ && entry) {
    zip_->read_in_chunks(*entry, use);
    return;
  }
  std::ifstream stream(file, std::ios::binary);
  std::string buffer(size_t{1} << 18U, '\0');
  while (stream.read(buffer.data(), std::ssize(buffer)).gcount() > 0) {
    use(std::string_view(buffer.data(), stream.gcount()));
  }
  if (stream.bad() || !stream.eof()) throw ModelError(file.string() + ": cannot be read");
}

int64_t ModelFiles::size_of(const fs::path& file) const {
  if (const auto entry = entry_at(file); zip_ && entry) return zip_->size_of(*entry);
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  if (error) throw ModelError(file.string() + ": " + error.message());
  return static_cast<int64_t>(size);
}

Checkpoint ModelFiles::open_checkpoint(const fs::path& file) const {
  const auto entry = entry_at(file);
  if (!zip_ || !entry) return Checkpoint(file);
  Checkpoint::require_size(file, zip_->size_of(*entry));

  std::error_code error;
  const fs::path folder = fs::temp_directory_path(error);
  if (error) fail_to_unpack(file, error.message());
  const auto require = [&](bool done) {
    if (!done) fail_to_unpack(file, std::generic_category().message(errno));
  };
  OpenFile copy = nameless_file_in(folder);
  require(copy != nullptr);
  zip_->read_in_chunks(*entry, [&](std::string_view chunk) {
    require(std::fwrite(chunk.data(), 1, chunk.size(), copy.get()) == chunk.size());
  });
  require(std::fflush(copy.get()) == 0);
  return {std::move(copy), file};
}

}  // namespace tileseg
