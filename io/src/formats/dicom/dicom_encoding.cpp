#include "formats/dicom/dicom_encoding.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <istream>

#include "input_text.h"

namespace tileseg {

std::optional<std::vector<double>> parse_decimal_strings(std::string_view text) {
  std::vector<double> numbers;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find('\\', start), text.size());
    std::string part = trimmed(std::string(text.substr(start, end - start)));
    if (part.starts_with('+') && !part.starts_with("+-")) part.erase(0, 1);
    const char* last = part.data() + part.size();
    double number = 0;
    const auto [stop, error] = std::from_chars(part.data(), last, number);
    if (error != std::errc() || stop != last || !std::isfinite(number)) return std::nullopt;
    numbers.push_back(number);
    start = end + 1;
  }
  return numbers;
}

std::optional<int64_t> count_fragments(std::istream& stream) {
  // Each tag's group and element, as one little-endian word.
  constexpr uint32_t kItem = 0xE000'FFFE;
  constexpr uint32_t kEndOfItems = 0xE0DD'FFFE;
  std::array<uint32_t, 2> tag_and_length{};
  for (int64_t items = 0;
       stream.read(reinterpret_cast<char*>(tag_and_length.data()), sizeof(tag_and_length));
       ++items) {
    const auto [tag, length] = tag_and_length;
    if (tag == kEndOfItems && items > 0) return items - 1;
    if (tag != kItem) break;
    stream.seekg(length, std::ios::cur);
  }
  return std::nullopt;
}

}  // namespace tileseg
