#include "formats/boxed_samples.h"

#include "support/boxes.h"

namespace tileseg {

BoxedSamples boxed(const StoredSamples& samples, const Shape& shape) {
  const auto read = [samples, shape](int64_t /*channel*/, const Box& box, std::span<float> values) {
    for_each_shared_row({{}, shape}, box, [&](int64_t source, int64_t target, int64_t length) {
      decode_samples(&samples.bytes[source * sample_bytes(samples.type)], {samples.type},
                     values.subspan(target, length));
    });
  };
  using Kind = BoxedSamples::Kind;
  return {samples.type == SampleType::kFloat32 ? Kind::kImage : Kind::kLabels, samples.type, read};
}

Shape chunk_for(const Shape& shape, int exponent) {
  constexpr int64_t kLongestSide = 1024;
  Shape chunk{1, 1, 1};
  const auto can_grow = [&](int axis) { return chunk[axis] < std::min(shape[axis], kLongestSide); };
  for (int step = 0; step < exponent; ++step) {
    const int axis = std::ranges::min(
        {2, 1, 0}, {}, [&](int each) { return std::pair(!can_grow(each), chunk[each]); });
    if (can_grow(axis)) chunk[axis] *= 2;
  }
  return intersection({{}, chunk}, {{}, shape}).shape;
}

int64_t boxed_writing_bytes(int64_t voxels) {
  // A box is held as floats up to three times, and as samples that are packed and unpacked.
  constexpr int64_t kBytesPerVoxel = 24;
  return std::min(thread_count(), kMostWritingThreads) * kBytesPerVoxel *
         std::min(voxels, int64_t{1} << kBoxExponent);
}

}  // namespace tileseg
