// SHA-256 digests, spelled as `sha256sum` prints them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tileseg {

std::string digest_of_text(std::string_view text);

/// Empty if the file cannot be read.
std::string digest_of_file(const std::filesystem::path& file);

}  // namespace tileseg
