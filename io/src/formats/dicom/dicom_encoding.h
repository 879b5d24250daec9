// The two encodings that are read here and not by GDCM, which guesses where they are damaged.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>
#include <vector>

namespace tileseg {

/// Finite numbers between backslashes, as in `0.5\0.75`. Nothing if any part is something else.
std::optional<std::vector<double>> parse_decimal_strings(std::string_view text);

/// How many fragments of compressed pixels follow the stream's position, not counting their table
/// of offsets. Nothing unless each of them is whole and their end is marked.
std::optional<int64_t> count_fragments(std::istream& stream);

}  // namespace tileseg
