#include "formats/stored_image.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "files/text.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

constexpr double kMostValuesByBoxes = 1e13;
/// The tables for resampling and tiles grow with a side.
constexpr int64_t kLongestSideByBoxes = 2'000'000;

double count_of(const StoredImage& image) {
  auto count = static_cast<double>(image.channels);
  for (const int64_t size : image.layout.shape)
    count *= static_cast<double>(std::max<int64_t>(size, 0));
  return count;
}

/// Calls `use` with a zero of the type.
template <class Use>
auto with_sample_type(SampleType type, Use use) {
  // clang-format off
  switch (type) {
    case SampleType::kUint8: return use(uint8_t{});
    case SampleType::kInt8: return use(int8_t{});
    case SampleType::kUint16: return use(uint16_t{});
    case SampleType::kInt16: return use(int16_t{});
    case SampleType::kUint32: return use(uint32_t{});
    case SampleType::kInt32: return use(int32_t{});
    case SampleType::kUint64: return use(uint64_t{});
    case SampleType::kInt64: return use(int64_t{});
    case SampleType::kFloat32: return use(float{});
    case SampleType::kFloat16: return use(_Float16{});
    case SampleType::kFloat64: break;
  }
  // clang-format on
  return use(double{});
}

template <class T>
void decode(const char* samples, const SampleCoding coding, std::span<float> values) {
  if (!coding.swap_bytes && coding.step == 1 && coding.slope == 1 && coding.intercept == 0) {
    for (size_t i = 0; i < values.size(); ++i) {
      T sample;
      std::memcpy(&sample, samples + i * sizeof(T), sizeof(T));
      values[i] = static_cast<float>(sample);
    }
    return;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    std::array<char, sizeof(T)> bytes{};
    std::memcpy(bytes.data(), samples + i * coding.step * sizeof(T), sizeof(T));
    if (coding.swap_bytes) std::ranges::reverse(bytes);
    values[i] = static_cast<float>(static_cast<double>(std::bit_cast<T>(bytes)) * coding.slope +
                                   coding.intercept);
  }
}

}  // namespace

OmeGrid OmeGrid::of(const Frame& frame) {
  OmeGrid grid{.millimetres = 1};
  std::ranges::reverse_copy(frame.spacing, grid.scale.begin());
  if (frame.directions == Frame().directions)
    std::ranges::reverse_copy(frame.origin, grid.translation.begin());
  return grid;
}

Frame OmeGrid::frame(const Shape& shape) const {
  Frame found{.dimensions = shape[0] > 1 ? 3 : 2};
  const double unit = millimetres > 0 ? millimetres : 1;
  for (int axis = 0; axis < found.dimensions; ++axis) {
    found.spacing[axis] = scale[2 - axis] * unit;
    found.origin[axis] = translation[2 - axis] * unit;
  }
  return found;
}

void StoredImage::add_channel_axis(int64_t size) {
  if (size == 1) return;
  if (channels != 1) {
    throw InputError(
        "it is a series of images with several values per voxel; save each image to its own file");
  }
  channels = size;
}

int64_t StoredImage::value_count() const {
  if (const double count = count_of(*this); count < 1 || count > kMostWholeValues) {
    throw InputError("its header gives " + to_string(layout.shape) + " voxels in " +
                     counted(channels, "channel") + "; from 1 to 16 billion values can be read");
  }
  return channels * voxel_count(layout.shape);
}

bool StoredImage::allocate(Extent extent) {
  if (extent == Extent::kHeader && is_read_by_boxes && count_of(*this) > kMostWholeValues) {
    if (count_of(*this) <= kMostValuesByBoxes &&
        std::ranges::max(layout.shape) <= kLongestSideByBoxes)
      return false;
    throw InputError("its header gives " + to_string(layout.shape) + " voxels in " +
                     counted(channels, "channel") +
                     "; up to 10^13 values can be read, with sides of up to 2 million");
  }
  const int64_t count = value_count();
  if (extent == Extent::kWhole) voxels = Buffer<float>(count);
  return extent == Extent::kWhole;
}

void require_small_surplus(int64_t bytes) {
  if (bytes > kMostSurplusBytes)
    throw InputError("it unpacks to far more data than its header announces; save the image again");
}

void require_room(int64_t file_bytes, Packing packing, int64_t data_bytes) {
  // A digit can stand for a double, and two bits of a deflate stream for 258 bytes.
  constexpr std::array<int64_t, 3> kBestRatios{1, 8, 1032};
  if (file_bytes < data_bytes / kBestRatios[static_cast<size_t>(packing)]) {
    throw InputError("the file is too small for the " + std::to_string(data_bytes) +
                     " bytes that its header announces: it is cut short; copy it again");
  }
}

void require_image_axes(int64_t axes, int64_t most) {
  if (axes >= 2 && axes <= most) return;
  throw InputError("it has " + counted(axes, "dimension") +
                   ", but an image has 2 or 3, and one more for channels");
}

int64_t sample_bytes(SampleType type) {
  return with_sample_type(type, [](auto zero) -> int64_t { return sizeof(zero); });
}

void refuse_voxel_type(const std::string& type_name) {
  throw InputError("its voxel type is not supported: it is '" + type_name +
                   "'; save it with integers or floats");
}

void decode_samples(const char* samples, const SampleCoding& coding, std::span<float> values) {
  with_sample_type(coding.type,
                   [&](auto zero) { decode<decltype(zero)>(samples, coding, values); });
}

StoredLabels::StoredLabels(const Buffer<uint16_t>& labels) {
  uint16_t highest = 0;
  for (const uint16_t label : labels) highest = std::max(highest, label);
  type = label_type(highest);
  bytes = Buffer<char>(labels.size() * sample_bytes(type));
  if (type == SampleType::kUint16) {
    std::memcpy(bytes.data(), labels.data(), bytes.size());
  } else {
    std::ranges::transform(labels, bytes.begin(),
                           [](uint16_t label) { return static_cast<char>(label); });
  }
}

}  // namespace tileseg
