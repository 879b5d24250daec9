#include "image/value_range.h"

namespace tileseg {

ValueRange ValueRange::of(std::span<const float> values) {
  float low = ValueRange{}.lowest;
  float high = ValueRange{}.highest;
  const float* data = values.data();
#pragma omp simd reduction(min : low) reduction(max : high)
  for (size_t i = 0; i < values.size(); ++i) {
    low = data[i] < low ? data[i] : low;
    high = data[i] > high ? data[i] : high;
  }
  return {low, high};
}

}  // namespace tileseg
