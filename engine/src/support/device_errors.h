// The errors of LibTorch and of CUDA's libraries, by which the fallbacks go.
#pragma once

#include <c10/util/Exception.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>

namespace tileseg {

/// LibTorch says this when it could not allocate the workspace of any of cuDNN's engines, but also
/// when cuDNN has none for the GPU.
inline constexpr std::string_view kNoEngine = "unable to find an engine";

/// Only LibTorch's allocator throws a type of its own. CUDA's libraries report a failed allocation
/// as an ordinary error, and the runtimes of exported networks keep only an error's text.
inline bool is_out_of_memory(const std::exception& error) {
  constexpr std::array<std::string_view, 4> kMarks{"out of memory", "_ALLOC_FAILED",
                                                   "_ALLOCATION_FAILED", kNoEngine};
  const std::string_view text = error.what();
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         std::ranges::any_of(kMarks, [&](std::string_view mark) {
           return text.find(mark) != std::string_view::npos;
         });
}

/// cuDNN's front end throws a std::runtime_error through LibTorch. This makes it a c10::Error.
template <class Convolve>
auto with_torch_errors(const Convolve& convolve) try {
  return convolve();
} catch (const std::runtime_error& error) {
  C10_THROW_ERROR(Error, error.what());
}

}  // namespace tileseg
