// Scratch files that no other program sees, and that vanish however the process ends.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace tileseg {

/// Opens a file on the disk of `folder`. If that fails, so has the stream, and errno says why.
inline std::fstream open_nameless_file(const std::filesystem::path& folder) {
  std::fstream stream;
  std::string name = folder / ".tileseg-XXXXXX";
  if (const int descriptor = mkstemp(name.data()); descriptor >= 0) {
    stream.open(name, std::ios::in | std::ios::out | std::ios::binary);
    unlink(name.c_str());
    close(descriptor);
  } else {
    stream.setstate(std::ios::failbit);
  }
  return stream;
}

}  // namespace tileseg
