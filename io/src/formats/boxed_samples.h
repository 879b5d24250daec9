// An image that a writer asks for box by box, so that it need never be in memory whole.
#pragma once

#include <functional>

#include "formats/stored_image.h"

namespace tileseg {

/// Fills `values` with one channel of a box. Several threads may call it at once.
using ChannelReader = std::function<void(int64_t channel, const Box& box, std::span<float> values)>;

struct LabelStyle {
  uint16_t value = 0;
  std::string name;
  std::array<uint8_t, 3> colour{};
};

struct BoxedSamples {
  enum class Kind : uint8_t {
    kLabels,
    kImage,
    /// Values from 0 to 1, which are stored as multiples of 1 / kProbabilitySteps.
    kProbabilities,
  };
  Kind kind = Kind::kLabels;
  SampleType type = SampleType::kUint8;  ///< Writers take kUint8, kUint16 and kFloat32.
  ChannelReader read;
  std::vector<LabelStyle> labels;
  /// Only probabilities have a channel axis. It has an entry for each of these.
  std::vector<std::string> channel_names;
  /// Is called before a channel's first box. Channels are read in order. It may be empty.
  std::function<void(int64_t channel)> begin_channel;
};

inline constexpr float kProbabilitySteps = 65535;

/// Returns samples that are read from memory, which `samples` must keep alive.
BoxedSamples boxed(const StoredSamples& samples, const Shape& shape);

/// Returns a chunk of about 2^`exponent` voxels, as near a cube as the image's shape allows.
Shape chunk_for(const Shape& shape, int exponent);

/// A writer reads boxes of up to this many voxels, on up to this many threads.
inline constexpr int kBoxExponent = 21;
inline constexpr int kMostWritingThreads = 8;

/// The most memory that a writer and a reader of chunks take together for an image of this size.
int64_t boxed_writing_bytes(int64_t voxels);

}  // namespace tileseg
