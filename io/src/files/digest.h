// SHA-256 digests, spelled as `sha256sum` prints them.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace tileseg {

std::string digest_of_text(std::string_view text);

/// Empty if the file cannot be read. That of a store covers the names and contents of all its
/// files.
std::string digest_of_file(const std::filesystem::path& file);

/// Joins a text about each file below a directory into one digest, whatever their order and in
/// constant memory. Empty if the directory cannot be listed.
std::string digest_of_tree(const std::filesystem::path& directory,
                           const std::function<std::string(const std::filesystem::path&)>& text_of);

}  // namespace tileseg
