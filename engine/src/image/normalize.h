// nnU-Net's five intensity normalisations.
#pragma once

#include <span>

#include "image/value_range.h"
#include "tileseg/model.h"

namespace tileseg {

/// What a normalisation may need to know of a whole channel, or of its part within the mask.
struct ChannelStatistics {
  int64_t count = 0;
  double mean = 0;
  double deviation = 0;
  ValueRange range{};
};

inline bool uses_mask(const Normalization& channel) {
  return channel.use_mask && channel.scheme == Normalization::Scheme::kZScore;
}

/// Normalises one channel in place. Where `mask` is given, a z-score measures and changes only
/// the voxels where it is nonzero. Throws InputError for RGB values outside 0 to 255.
void normalize(std::span<float> values, const Normalization& how, const uint8_t* mask);

/// Does the same to a part of a channel, by the statistics of the whole.
void normalize(std::span<float> values, const Normalization& how, const uint8_t* mask,
               const ChannelStatistics& whole);

}  // namespace tileseg
