// Puts a file's name before the errors of work that does not know it.
#pragma once

#include <filesystem>

#include "tileseg/errors.h"

namespace tileseg {

template <class Call>
auto naming(const std::filesystem::path& file, Call call) try {
  return call();
} catch (const InputError& error) {
  throw InputError(file.string() + ": " + error.what());
}

}  // namespace tileseg
