// The vector type and what all kernels share.
//
// Highway compiles each -inl.h once per instruction set. They have no include guards: kernels.cpp
// includes each once a pass, in order, inside that pass's namespace.

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kBlock>;
using Vector = hn::Vec<Tag>;
constexpr Tag kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
/// Vectors in a block.
constexpr int64_t kParts = kBlock / kLanes;

HWY_INLINE Vector load(const float* from) { return hn::LoadU(kTag, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, kTag, to); }
HWY_INLINE Vector splat(float value) { return hn::Set(kTag, value); }

/// Going around the cache pays only if the stores of a whole cache line follow each other.
HWY_INLINE void store(Vector value, float* to, bool bypass_cache) {
  if (bypass_cache && kParts <= 2) {
    hn::Stream(value, kTag, to);
  } else {
    store(value, to);
  }
}

/// The norm and activation of one vector of a source's channels.
struct Reader {
  HWY_INLINE Reader(const Source& source, int64_t channel)
      : scale(load(source.scale + channel)),
        shift(load(source.shift + channel)),
        slope(splat(source.slope)) {}

  HWY_INLINE Vector operator()(const float* from) const {
    const Vector value = hn::MulAdd(load(from), scale, shift);
    return hn::Max(value, hn::Mul(value, slope));
  }

  Vector scale;
  Vector shift;
  Vector slope;
};

/// One vector's share of a Moments.
struct RunningMoments {
  HWY_INLINE explicit RunningMoments(Vector first = hn::Zero(kTag))
      : pivot(first), sum(hn::Zero(kTag)), squares(hn::Zero(kTag)) {}

  HWY_INLINE void add(Vector value) {
    const Vector offset = hn::Sub(value, pivot);
    sum = hn::Add(sum, offset);
    squares = hn::MulAdd(offset, offset, squares);
  }

  /// `part` has the same pivot.
  HWY_INLINE void add(const RunningMoments& part) {
    sum = hn::Add(sum, part.sum);
    squares = hn::Add(squares, part.squares);
  }

  HWY_INLINE void save(Moments& moments, int64_t lane) const {
    store(pivot, &moments.pivot[lane]);
    store(sum, &moments.sum[lane]);
    store(squares, &moments.squares[lane]);
  }

  Vector pivot;
  Vector sum;
  Vector squares;
};
