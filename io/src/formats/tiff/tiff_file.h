// libtiff's handle of a file.
#pragma once

#include <tiffio.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace tileseg {

/// An open file that keeps libtiff's first error instead of printing it.
class Tiff {
 public:
  Tiff(const std::filesystem::path& file, const char* mode) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    handle_.reset(TIFFOpenExt(file.c_str(), mode, options.get()));
  }
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;
  ~Tiff() = default;

  TIFF* get() const { return handle_.get(); }

  template <class Failure>
  void require(bool holds) const {
    if (!holds || !error_.empty())
      throw Failure("libtiff: " + (error_.empty() ? "damaged data" : error_));
  }

  /// Returns 0 if the tag is absent and has no default. `T` must be the tag's own type.
  template <class T>
  T field(uint32_t tag) const {
    T value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }

 private:
  static int keep_message(TIFF*, void* target, const char*, const char* format, va_list arguments) {
    if (auto* message = static_cast<std::string*>(target); message != nullptr && message->empty()) {
      std::array<char, 256> text{};
      if (std::vsnprintf(text.data(), text.size(), format, arguments) > 0) *message = text.data();
    }
    return 1;
  }

  std::string error_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> handle_{nullptr, TIFFClose};
};

}  // namespace tileseg
