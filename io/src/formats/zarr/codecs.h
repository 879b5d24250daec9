// The ways in which Zarr packs a chunk's bytes, each through its library.
#pragma once

#include <vector>

#include "tileseg/volume.h"

namespace tileseg {

enum class Codec : uint8_t { kBlosc, kZstd, kDeflate, kCrc32c };

/// Undoes the codecs, from the last to the first. Throws InputError, which names no file, unless
/// that gives exactly `size` bytes.
Buffer<char> unpack_chunk(Buffer<char> packed, const std::vector<Codec>& codecs, int64_t size);

/// The most that `size` bytes can take once they are packed.
int64_t most_packed_bytes(int64_t size);

/// Packs with zstd, and a checksum.
std::string pack_chunk(std::span<const char> bytes);

}  // namespace tileseg
