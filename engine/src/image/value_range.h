// The lowest and highest of some values.
#pragma once

#include <algorithm>
#include <limits>
#include <span>

namespace tileseg {

/// Starts empty.
struct ValueRange {
  float lowest = std::numeric_limits<float>::infinity();
  float highest = -std::numeric_limits<float>::infinity();

  static ValueRange everything() { return {ValueRange{}.highest, ValueRange{}.lowest}; }

  static ValueRange of(std::span<const float> values);

  void include(const ValueRange& other) {
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }

  float clamp(float value) const {
    const float raised = value < lowest ? lowest : value;
    return raised > highest ? highest : raised;
  }
};

}  // namespace tileseg
