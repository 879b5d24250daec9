#include "files/digest.h"

#include <fstream>
#include <vector>

#include "files/paths.h"
#include "sha256.h"

namespace tileseg {

std::string digest_of_text(std::string_view text) {
  Sha256 digest;
  digest.add(text);
  return digest.finish();
}

std::string digest_of_tree(
    const std::filesystem::path& directory,
    const std::function<std::string(const std::filesystem::path&)>& text_of) {
  namespace fs = std::filesystem;
  std::array<uint64_t, 4> sums{};
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(directory, fs::directory_options::follow_directory_symlink, error),
       end;
       !error && entry != end; entry.increment(error)) {
    if (std::error_code broken; entry->is_directory(broken)) continue;
    const std::string digest = digest_of_text(entry->path().lexically_relative(directory).string() +
                                              '\0' + text_of(entry->path()));
    for (size_t word = 0; word < sums.size(); ++word)
      sums.at(word) += std::stoull(digest.substr(16 * word, 16), nullptr, 16);
  }
  return error ? "" : digest_of_text({reinterpret_cast<const char*>(sums.data()), sizeof(sums)});
}

std::string digest_of_file(const std::filesystem::path& file) {
  if (is_store(file)) return digest_of_tree(file, digest_of_file);
  std::error_code absent;
  if (!std::filesystem::is_regular_file(file, absent)) return {};  // A pipe would block.
  std::ifstream stream(file, std::ios::binary);
  Sha256 digest;
  std::vector<char> chunk(size_t{64} * 1024);
  while (stream.read(chunk.data(), std::ssize(chunk)).gcount() > 0)
    digest.add({chunk.data(), static_cast<size_t>(stream.gcount())});
  return stream.eof() && !stream.bad() ? digest.finish() : std::string();
}

}  // namespace tileseg
