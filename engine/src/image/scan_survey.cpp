#include "image/scan_survey.h"

#include <cmath>
#include <numeric>

#include "image/crop.h"
#include "image/resample.h"
#include "support/strided.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

constexpr int64_t kSamples = 100'000;

/// A piece consists of whole chunks unless one is very large, so that none is decoded twice.
Shape piece_for(const VolumeSource& source) {
  constexpr int64_t kUsualValues = int64_t{1} << 22U;
  constexpr int64_t kMostValues = int64_t{1} << 25U;
  Shape piece = intersection({{}, source.chunk}, {{}, source.shape}).shape;
  const auto values = [&] { return source.channels * voxel_count(piece); };
  while (values() > kMostValues && voxel_count(piece) > 1) {
    int64_t& longest = *std::ranges::max_element(piece);
    longest = ceil_div(longest, 2);
  }
  for (int axis = 2; axis >= 0; --axis) {
    piece[axis] =
        std::min(source.shape[axis], piece[axis] * std::max<int64_t>(1, kUsualValues / values()));
  }
  return piece;
}

bool resamples_x_apart(const Pipeline& pipeline, const Spacing& scan_spacing) {
  const Spacing from = permute(scan_spacing, pipeline.transpose);
  const std::optional<int> axis =
      axis_apart(pipeline.image_resampling, from, target_spacing(pipeline, from));
  return axis && pipeline.transpose[*axis] == 2;
}

struct RowSums {
  int count = 0;
  ValueRange range;
  double sum = 0;
  double squares = 0;
};

/// The count and the range are those of the values other than 0.
RowSums sums_of(const float* row, int64_t width) {
  const ValueRange none;
  int count = 0;
  float low = none.lowest;
  float high = none.highest;
  double sum = 0;
  double squares = 0;
#pragma omp simd reduction(+ : count, sum, squares) reduction(min : low) reduction(max : high)
  for (int64_t x = 0; x < width; ++x) {
    const float value = row[x];
    const float for_low = value != 0 ? value : none.lowest;
    const float for_high = value != 0 ? value : none.highest;
    count += value != 0 ? 1 : 0;
    low = for_low < low ? for_low : low;
    high = for_high > high ? for_high : high;
    sum += value;
    squares += double{value} * value;
  }
  return {count, {low, high}, sum, squares};
}

}  // namespace

void ScanSurvey::Nonzero::include(const Nonzero& other) {
  count += other.count;
  range.include(other.range);
}

int64_t ScanSurvey::kept_bytes(const VolumeSource& source) {
  constexpr int64_t kBytesForEachPiece = 3;
  const int64_t slices = source.shape[0] + source.shape[1] + source.shape[2];
  const int64_t sample = 2 * std::min(kSamples, voxel_count(source.shape)) * int64_t{sizeof(float)};
  return (source.channels + 1) * (slices * int64_t{sizeof(Nonzero)} + 2 * sample) +
         Cells({{}, source.shape}, piece_for(source)).count() * kBytesForEachPiece;
}

int64_t ScanSurvey::peak_bytes(const VolumeSource& source) {
  constexpr int64_t kFloodingBytes =
      12;  // A voxel's state, its neighbour's, and the queue of runs.
  const int64_t value_bytes = int64_t{sizeof(float)} + source.buffer_bytes_per_value;
  return kept_bytes(source) + source.buffer_bytes +
         voxel_count(piece_for(source)) * (source.channels * value_bytes + kFloodingBytes);
}

ScanSurvey::ScanSurvey(const VolumeSource& source, std::span<const Model> models,
                       const std::filesystem::path& scratch_folder,
                       const std::function<void()>& between_pieces)
    : source_(source), channels_(source.channels) {
  const Shape piece = piece_for(source);
  bool needs_x = false;
  for (const Model& model : models) {
    needs_x = needs_x || resamples_x_apart(model.pipeline(), source.spacing);
    if (!mask_ && std::ranges::any_of(model.pipeline().channels, uses_mask))
      mask_ = std::make_unique<FilledMask>(source.shape, piece, scratch_folder);
  }
  for (Channel& channel : channels_) {
    for (int axis = 0; axis < (needs_x ? 3 : 2); ++axis)
      channel.slices[axis].resize(source.shape[axis]);
  }
  const Cells pieces({{}, source.shape}, piece);
  Buffer<float> memory(source.channels * voxel_count(piece));
  for (int64_t index = 0; index < pieces.count(); ++index) {
    between_pieces();
    const int64_t voxels = voxel_count(pieces[index].shape);
    const std::span values(memory.data(), source.channels * voxels);
    source.read(pieces[index], values);
    for (int64_t channel = 0; channel < source.channels; ++channel)
      add_piece(pieces[index], values.subspan(channel * voxels, voxels), channels_[channel]);
    if (mask_) mask_->add(index, values);
  }
  if (voxel_count(crop_.shape) == 0) crop_ = {{}, source.shape};
  if (!mask_) return;
  mask_->fill_holes(between_pieces);
  count_mask(pieces);
}

void ScanSurvey::add_piece(const Box& piece, std::span<const float> values, Channel& channel) {
  const Box whole{{}, source_.shape};
  // A step that shares no factor with a plane's size visits all of its rows and columns.
  int64_t step = 1 + voxel_count(whole.shape) / kSamples;
  while (std::gcd(step, whole.shape[1] * whole.shape[2]) != 1) ++step;
  const int64_t width = piece.shape[2];
  for (int64_t index = 0; index < piece.shape[0] * piece.shape[1]; ++index) {
    const float* row = &values[index * width];
    const Shape start{piece.origin[0] + index / piece.shape[1],
                      piece.origin[1] + index % piece.shape[1], piece.origin[2]};
    const RowSums sums = sums_of(row, width);
    if (!std::isfinite(sums.squares)) throw InputError("the scan holds NaN or infinite values");
    for (int64_t x = (step - offset_in(whole, start) % step) % step; x < width; x += step)
      channel.sample.push_back(row[x]);
    if (sums.count == 0) continue;
    channel.sum += sums.sum;
    channel.squares += sums.squares;
    for (Nonzero* each : {&channel.all, &channel.slices[0][start[0]], &channel.slices[1][start[1]]})
      each->include({sums.count, sums.range});
    for (int64_t x = 0; !channel.slices[2].empty() && x < width; ++x) {
      if (row[x] != 0) channel.slices[2][start[2] + x].include({1, {row[x], row[x]}});
    }
    const Stretch along_x = nonzero_extent(row, width);
    crop_ = enclosing(crop_, {{start[0], start[1], start[2] + along_x.begin},
                              {1, 1, along_x.end - along_x.begin}});
  }
}

void ScanSurvey::count_mask(const Cells& pieces) {
  auto& by_slice = inside_mask_by_slice_;
  for (int axis = 0; axis < 3; ++axis) by_slice[axis].resize(channels_[0].slices[axis].size());
  for (int64_t index = 0; index < pieces.count(); ++index) {
    const Box piece = pieces[index];
    const Buffer<uint8_t> states = mask_->read(piece);
    const int64_t width = piece.shape[2];
    for (int64_t row = 0; row < piece.shape[0] * piece.shape[1]; ++row) {
      const uint8_t* first = &states[row * width];
      const int64_t inside = width - std::count(first, first + width, kOutside);
      inside_mask_ += inside;
      by_slice[0][piece.origin[0] + row / piece.shape[1]] += inside;
      by_slice[1][piece.origin[1] + row % piece.shape[1]] += inside;
      for (int64_t x = 0; !by_slice[2].empty() && x < width; ++x)
        by_slice[2][piece.origin[2] + x] += first[x] != kOutside ? 1 : 0;
    }
  }
}

Image ScanSurvey::sample() const {
  const int64_t count = std::ssize(channels_[0].sample) + 2;
  Image image{
      source_.channels, {1, 1, count}, source_.spacing, Buffer<float>(source_.channels * count)};
  float* next = image.voxels.data();
  for (const Channel& channel : channels_) {
    ValueRange range = channel.all.range;
    if (channel.all.count < voxel_count(source_.shape)) range.include({0, 0});
    next = std::ranges::copy(channel.sample, next).out;
    next = std::ranges::copy(std::array{range.lowest, range.highest}, next).out;
  }
  return image;
}

ChannelStatistics ScanSurvey::statistics(int64_t channel, const Normalization& how) const {
  const Channel& own = channels_[channel];
  // Zeros add nothing to the sums, and both the crop and the mask hold all other values.
  ChannelStatistics found{.count = uses_mask(how) ? inside_mask_ : voxel_count(crop_.shape),
                          .range = own.all.range};
  if (own.all.count < found.count) found.range.include({0, 0});
  if (found.count == 0) return found;
  const long double mean = own.sum / static_cast<long double>(found.count);
  const long double variance = own.squares / static_cast<long double>(found.count) - mean * mean;
  found.mean = static_cast<double>(mean);
  found.deviation = std::sqrt(std::max(0.0, static_cast<double>(variance)));
  return found;
}

ValueRange ScanSurvey::normalised_range(const Nonzero& nonzero, int64_t voxels, int64_t inside,
                                        const Normalization& how,
                                        const ChannelStatistics& statistics) {
  const int64_t normalised = uses_mask(how) ? inside : voxels;
  ValueRange range = nonzero.range;
  if (nonzero.count < normalised) range.include({0, 0});
  if (normalised > 0) {
    // Every normalisation keeps the order of values.
    std::array ends{range.lowest, range.highest};
    normalize(ends, how, nullptr, statistics);
    range = {ends[0], ends[1]};
  }
  if (normalised < voxels) range.include({0, 0});  // What lies outside the mask stays 0.
  return range;
}

ValueRange ScanSurvey::range(int64_t channel, const Normalization& how) const {
  return normalised_range(channels_[channel].all, voxel_count(crop_.shape), inside_mask_, how,
                          statistics(channel, how));
}

std::vector<ValueRange> ScanSurvey::ranges(int64_t channel, const Normalization& how, int axis,
                                           const Box& box) const {
  const ChannelStatistics whole = statistics(channel, how);
  std::vector<ValueRange> found;
  for (int64_t slice = box.origin[axis]; slice < box.origin[axis] + box.shape[axis]; ++slice) {
    found.push_back(normalised_range(channels_[channel].slices[axis].at(slice),
                                     voxel_count(crop_.shape) / crop_.shape[axis],
                                     mask_ ? inside_mask_by_slice_[axis][slice] : 0, how, whole));
  }
  return found;
}

}  // namespace tileseg
