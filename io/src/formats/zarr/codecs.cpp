#include "formats/zarr/codecs.h"

#include <blosc.h>
#include <zstd.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <cstring>
#include <ranges>
#include <sstream>

#include "formats/unpack.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

Buffer<char> first_bytes(Buffer<char> bytes, int64_t count) {
  const std::span kept(bytes.data(), count);
  return Buffer<char>(kept, std::make_shared<Buffer<char>>(std::move(bytes)));
}

// These three return how many bytes they have unpacked, or a negative number.

int64_t unpack_blosc(const Buffer<char>& packed, Buffer<char>& bytes) {
  size_t size = 0;
  if (blosc_cbuffer_validate(packed.data(), packed.size(), &size) != 0) return -1;
  return blosc_decompress_ctx(packed.data(), bytes.data(), bytes.size(), /*numinternalthreads=*/1);
}

int64_t unpack_zstd(const Buffer<char>& packed, Buffer<char>& bytes) {
  const size_t size = ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size());
  return ZSTD_isError(size) != 0 ? -1 : static_cast<int64_t>(size);
}

int64_t unpack_gzip(const Buffer<char>& packed, Buffer<char>& bytes) {
  std::istringstream stream(std::string(packed.begin(), packed.end()));
  int64_t size = 0;
  const bool is_sound = unpack_deflate(stream, [&](std::string_view piece) {
    if (std::ssize(piece) > bytes.size() - size) throw InputError("it unpacks to too many bytes");
    size += static_cast<int64_t>(piece.copy(bytes.data() + size, piece.size()));
  });
  return is_sound ? size : -1;
}

Buffer<char> without_checksum(Buffer<char> packed) {
  uint32_t stored = 0;
  const int64_t size = packed.size() - int64_t{sizeof(stored)};
  if (size < 0) throw InputError("it is cut short");
  std::memcpy(&stored, packed.data() + size, sizeof(stored));
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> castagnoli;
  castagnoli.process_bytes(packed.data(), size);
  if (castagnoli.checksum() != stored) throw InputError("it fails its checksum");
  return first_bytes(std::move(packed), size);
}

}  // namespace

int64_t most_packed_bytes(int64_t size) {
  constexpr int64_t kForHeaders = 4096;
  return size + size / 4 + kForHeaders;
}

Buffer<char> unpack_chunk(Buffer<char> packed, const std::vector<Codec>& codecs, int64_t size) {
  for (const Codec& codec : std::views::reverse(codecs)) {
    if (codec == Codec::kCrc32c) {
      packed = without_checksum(std::move(packed));
      continue;
    }
    Buffer<char> bytes(&codec == codecs.data() ? size : most_packed_bytes(size));
    const auto unpack =
        std::array{unpack_blosc, unpack_zstd, unpack_gzip}.at(static_cast<size_t>(codec));
    const int64_t unpacked = unpack(packed, bytes);
    if (unpacked < 0) throw InputError("it cannot be unpacked");
    packed = first_bytes(std::move(bytes), unpacked);
  }
  if (packed.size() != size) {
    throw InputError("it holds " + std::to_string(packed.size()) + " bytes in place of " +
                     std::to_string(size));
  }
  return packed;
}

std::string pack_chunk(std::span<const char> bytes) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), packed.data(), packed.size(), bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) throw OutputError(ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

}  // namespace tileseg
