// The one test of whether a failure means that a device's memory is full.
#pragma once

#include <c10/util/Exception.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace tileseg {

/// Only LibTorch's allocator throws a type of its own. CUDA's libraries report a failed allocation
/// as an ordinary error, and the runtimes of exported networks keep only an error's text.
inline bool is_out_of_memory(const std::exception& error) {
  constexpr std::array kMarks{
      "out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED",
      // LibTorch says this when it could not allocate the workspace of any of cuDNN's engines.
      "unable to find an engine"};
  const std::string_view text = error.what();
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         std::ranges::any_of(
             kMarks, [&](const char* mark) { return text.find(mark) != std::string_view::npos; });
}

}  // namespace tileseg
