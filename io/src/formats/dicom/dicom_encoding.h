// What is read here before GDCM may, since it guesses where a file is damaged: it takes a malformed
// number for 0, and gigabytes for a length that it misreads in a file that is cut short.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tileseg {

/// Finite numbers between backslashes, as in `0.5\0.75`. Nothing if any part is something else.
std::optional<std::vector<double>> parse_decimal_strings(std::string_view text);

/// What the lengths of a file's elements show, up to its pixels.
struct Outline {
  std::string storage_class;  ///< From the file's meta information, if it has any.
  /// False if an element or a sequence before the pixels runs past the end of the file.
  bool is_whole = true;
  /// Where the pixels start. Unset if there are none, and for big-endian or deflated data, which is
  /// not followed.
  std::optional<int64_t> pixels;
  bool has_fragments = false;  ///< The pixels are compressed.
  bool lacks_pixels = false;   ///< The file ends before any, even in floating point.
};

/// The stream stands at the first element, and its file has `size` bytes.
Outline outline_of(std::istream& stream, int64_t size);

/// How many fragments of compressed pixels follow the stream's position, not counting their table
/// of offsets. Nothing unless each of them is whole and their end is marked.
std::optional<int64_t> count_fragments(std::istream& stream);

}  // namespace tileseg
