// Compressed streams, through zlib and libbz2.
#pragma once

#include <functional>
#include <istream>
#include <string_view>

namespace tileseg {

using ChunkUse = std::function<void(std::string_view)>;

// These pass on what the streams from the current position unpack to, one stream after another.
// They return false if one is cut short or fails its checksum.

/// zlib or gzip.
bool unpack_deflate(std::istream& packed, const ChunkUse& use);
bool unpack_bzip2(std::istream& packed, const ChunkUse& use);

}  // namespace tileseg
