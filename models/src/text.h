// Lists in messages.
#pragma once

#include <sstream>
#include <string>

namespace tileseg {

template <class Range>
std::string join(const Range& items, const std::string& separator = ", ") {
  std::ostringstream text;
  bool first = true;
  for (const auto& item : items) {
    text << (first ? "" : separator) << item;
    first = false;
  }
  return text.str();
}

}  // namespace tileseg
