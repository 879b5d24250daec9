#include "image/crop.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "support/parallel.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

struct Corners {
  Shape low;
  Shape high;

  void include(const Corners& other) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], other.low[axis]);
      high[axis] = std::max(high[axis], other.high[axis]);
    }
  }
};

bool all_finite(const float* values, int64_t count) {
  int bad = 0;
  for (int64_t i = 0; i < count; ++i) bad |= static_cast<int>(!std::isfinite(values[i]));
  return bad == 0;
}

}  // namespace

Stretch nonzero_extent(const float* row, int64_t width) {
  Stretch extent{0, width};
  while (extent.begin < width && row[extent.begin] == 0) ++extent.begin;
  while (extent.end > extent.begin && row[extent.end - 1] == 0) --extent.end;
  return extent;
}

void mark_nonzero(std::span<const float> channels, std::span<uint8_t> mask) {
  std::ranges::fill(mask, kUndecided);
  uint8_t* states = mask.data();
  for (size_t first = 0, voxels = mask.size(); first < channels.size(); first += voxels) {
    const float* values = &channels[first];
    for (size_t i = 0; i < voxels; ++i) states[i] = values[i] != 0 ? uint8_t{kInside} : states[i];
  }
}

void flood_outside(uint8_t* mask, const Shape& shape, int64_t seed) {
  const int64_t width = shape[2];
  const int64_t plane = shape[1] * width;
  std::vector<int64_t> pending{seed};
  const auto queue_runs = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (mask[i] == kUndecided && (i == begin || mask[i - 1] != kUndecided)) pending.push_back(i);
    }
  };
  while (!pending.empty()) {
    int64_t begin = pending.back();
    pending.pop_back();
    if (mask[begin] != kUndecided) continue;
    const int64_t row = begin / width;
    int64_t end = begin;
    while (begin > row * width && mask[begin - 1] == kUndecided) --begin;
    while (end < (row + 1) * width && mask[end] == kUndecided) ++end;
    std::fill(mask + begin, mask + end, kOutside);
    const int64_t z = row / shape[1];
    const int64_t y = row % shape[1];
    if (y > 0) queue_runs(begin - width, end - width);
    if (y + 1 < shape[1]) queue_runs(begin + width, end + width);
    if (z > 0) queue_runs(begin - plane, end - plane);
    if (z + 1 < shape[0]) queue_runs(begin + plane, end + plane);
  }
}

Box nonzero_box(const Image& scan) {
  constexpr int64_t kRowsInBlock = 256;
  const Shape& shape = scan.shape;
  const int64_t rows = scan.channels * shape[0] * shape[1];
  std::vector<Corners> blocks(ceil_div(rows, kRowsInBlock), {shape, {}});
  std::atomic<bool> finite = true;
  parallel_blocks(rows, kRowsInBlock, [&](int64_t block, int64_t begin, int64_t end) {
    if (!all_finite(&scan.voxels[begin * shape[2]], (end - begin) * shape[2])) finite = false;
    for (int64_t row = begin; row < end; ++row) {
      const Stretch x = nonzero_extent(&scan.voxels[row * shape[2]], shape[2]);
      const int64_t z = row / shape[1] % shape[0];
      const int64_t y = row % shape[1];
      if (x.begin < x.end) blocks[block].include({{z, y, x.begin}, {z + 1, y + 1, x.end}});
    }
  });
  if (!finite) throw InputError("the scan holds NaN or infinite values");

  Corners all{shape, {}};
  for (const Corners& block : blocks) all.include(block);
  const auto [low, high] = all;
  if (high[0] == 0) return {{}, shape};
  return {low, {high[0] - low[0], high[1] - low[1], high[2] - low[2]}};
}

Buffer<uint8_t> filled_nonzero_mask(const Image& scan) {
  const Shape& shape = scan.shape;
  Buffer<uint8_t> mask(voxel_count(shape));
  mark_nonzero(scan.voxels, mask);
  for (int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const int64_t z = row / shape[1];
    const int64_t y = row % shape[1];
    const bool on_face = z == 0 || y == 0 || z == shape[0] - 1 || y == shape[1] - 1;
    const int64_t step = on_face ? 1 : std::max<int64_t>(1, shape[2] - 1);
    for (int64_t i = row * shape[2]; i < (row + 1) * shape[2]; i += step) {
      if (mask[i] == kUndecided) flood_outside(mask.data(), shape, i);
    }
  }
  std::ranges::replace(mask, kUndecided, kInside);
  return mask;
}

}  // namespace tileseg
