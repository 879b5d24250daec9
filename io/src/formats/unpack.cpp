#include "formats/unpack.h"

#include <bzlib.h>
#include <zlib.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace tileseg {
namespace {

enum class Step : uint8_t { kGoing, kEnded, kFailed };

struct Deflate {
  using State = z_stream;
  static bool start(State& state) {
    constexpr int kZlibOrGzip = MAX_WBITS + 32;
    return inflateInit2(&state, kZlibOrGzip) == Z_OK;
  }
  static Step step(State& state) {
    const int status = inflate(&state, Z_NO_FLUSH);
    if (status == Z_STREAM_END) return Step::kEnded;
    return status == Z_OK ? Step::kGoing : Step::kFailed;
  }
  static int finish(State* state) { return inflateEnd(state); }
};

struct Bzip2 {
  using State = bz_stream;
  static bool start(State& state) { return BZ2_bzDecompressInit(&state, 0, 0) == BZ_OK; }
  static Step step(State& state) {
    const int status = BZ2_bzDecompress(&state);
    if (status == BZ_STREAM_END) return Step::kEnded;
    return status == BZ_OK ? Step::kGoing : Step::kFailed;
  }
  static int finish(State* state) { return BZ2_bzDecompressEnd(state); }
};

/// Leaves `packed` behind the stream's last byte.
template <class Codec>
bool unpack_one_stream(std::istream& packed, const ChunkUse& use) {
  constexpr unsigned kChunk = 1U << 16U;
  typename Codec::State state{};
  if (!Codec::start(state)) throw std::bad_alloc();
  const std::unique_ptr<typename Codec::State, decltype(&Codec::finish)> cleanup(&state,
                                                                                 Codec::finish);
  std::vector<char> input(kChunk);
  std::vector<char> output(kChunk);
  using Bytes = decltype(state.next_out);
  Step step = Step::kGoing;
  while (step == Step::kGoing) {
    if (state.avail_in == 0) {
      state.next_in = reinterpret_cast<Bytes>(input.data());
      state.avail_in = packed.read(input.data(), kChunk).gcount();
    }
    const bool starved = state.avail_in == 0;
    state.next_out = reinterpret_cast<Bytes>(output.data());
    state.avail_out = kChunk;
    step = Codec::step(state);
    if (step == Step::kGoing && starved && state.avail_out == kChunk) return false;
    use({output.data(), kChunk - state.avail_out});
  }
  packed.clear();
  packed.seekg(-std::streamoff{state.avail_in}, std::ios::cur);
  return step == Step::kEnded;
}

template <class Codec>
bool unpack(std::istream& packed, const ChunkUse& use) {
  // Parallel packers write several streams. Other bytes behind the last one are padding.
  const int mark = packed.peek();
  while (unpack_one_stream<Codec>(packed, use)) {
    if (packed.peek() != mark) return true;
  }
  return false;
}

}  // namespace

bool unpack_deflate(std::istream& packed, const ChunkUse& use) {
  return unpack<Deflate>(packed, use);
}

bool unpack_bzip2(std::istream& packed, const ChunkUse& use) { return unpack<Bzip2>(packed, use); }

}  // namespace tileseg
