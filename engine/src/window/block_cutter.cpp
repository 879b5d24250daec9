#include "window/block_cutter.h"

#include <cmath>

#include "engine_access.h"
#include "support/strided.h"
#include "window/estimate.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr std::array kUnturned{0, 1, 2};

Box permuted(const Box& box, const std::array<int, 3>& order) {
  return {permute(box.origin, order), permute(box.shape, order)};
}

/// Returns the inputs that some consecutive outputs are made from: the first, and their number.
std::pair<int64_t, int64_t> inputs_for(const AxisWeights& along, int64_t first, int64_t count) {
  return {along.first[first], along.first[first + count - 1] + along.taps - along.first[first]};
}

ResamplePlan excerpt_of(const ResamplePlan& whole, const Box& inputs, const Box& outputs) {
  ResamplePlan plan{.coarse_axis = whole.coarse_axis, .clip = whole.clip};
  for (int axis = 0; axis < 3; ++axis) {
    const AxisWeights& all = whole.axes[axis];
    AxisWeights& part = plan.axes[axis];
    part = {.input_size = inputs.shape[axis], .taps = all.taps, .zoom = all.zoom};
    for (int64_t i = 0; i < outputs.shape[axis]; ++i)
      part.first.push_back(all.first[outputs.origin[axis] + i] - inputs.origin[axis]);
    const auto weights = all.weights.begin() + outputs.origin[axis] * all.taps;
    part.weights.assign(weights, weights + outputs.shape[axis] * all.taps);
  }
  return plan;
}

template <class T>
Buffer<T> turned(const T* values, const Shape& shape, const std::array<int, 3>& transpose) {
  Buffer<T> result(voxel_count(shape));
  Strided<const T>::dense(values, shape).permuted(transpose).copy_to(result.data());
  return result;
}

}  // namespace

BlockCutter::BlockCutter(const Predictor& predictor, const Grid& scan, const Box& crop)
    : predictor_(predictor),
      transpose_(predictor.model().pipeline().transpose),
      whole_(plan_preparation(predictor.model(), scan, crop, ResampleWhen::kNow)),
      grid_(resampled_shape(), predictor.model().network().patch, predictor.options()) {}

std::string BlockCutter::objection() const {
  if (!whole_.model.pipeline().previous_stage_labels.empty()) return "a cascade cannot";
  if (predictor_.options().fp16_corners) return "`fp16_corners` cannot";
  if (!whole_.back_to_scan.is_local())
    return "plans that resample logits by more than linear interpolation cannot";
  return {};
}

std::array<double, 3> BlockCutter::tile_reach() const {
  std::array<double, 3> reach{};
  for (int axis = 0; axis < 3; ++axis) {
    reach[transpose_[axis]] =
        static_cast<double>(grid_.patch[axis] - 1) / whole_.input.to_model.axes[axis].zoom;
  }
  return reach;
}

Box BlockCutter::kept_by(const Box& block) const {
  return relative_to(intersection(permuted(block, transpose_), whole_.crop), whole_.crop);
}

std::pair<int64_t, int64_t> BlockCutter::tiles_for(int model_axis, const Box& kept) const {
  if (kept.shape[model_axis] == 0) return {};
  const auto [first, count] = inputs_for(whole_.back_to_scan.axes[model_axis],
                                         kept.origin[model_axis], kept.shape[model_axis]);
  // An axis with padding has one tile, at 0, which these bounds always hold.
  const std::vector<int64_t>& starts = grid_.axes[model_axis].starts;
  const auto begin = std::ranges::upper_bound(starts, first - grid_.patch[model_axis]);
  return {begin - starts.begin(), std::ranges::lower_bound(starts, first + count) - begin};
}

int64_t BlockCutter::tiles_along(int axis, const Box& block) const {
  return tiles_for(inverse(transpose_)[axis], kept_by(block)).second;
}

int64_t BlockCutter::tiles(const Box& block) const {
  return tiles_along(0, block) * tiles_along(1, block) * tiles_along(2, block);
}

PreparedVolume BlockCutter::plan(const Box& block, const Box& excerpt, const Box& source) const {
  const Box turned_block = permuted(block, transpose_);
  const Box crop = relative_to(intersection(turned_block, whole_.crop), turned_block);
  const Image& image = whole_.input.image;
  return {.model = whole_.model,
          .scan_shape = block.shape,
          .crop = crop,
          .source = {crop.shape, whole_.source.spacing},
          .input = {.image = {image.channels, excerpt.shape, image.spacing, {}},
                    .to_model = excerpt_of(whole_.input.to_model, source, excerpt)},
          .back_to_scan = excerpt_of(whole_.back_to_scan, excerpt, kept_by(block)),
          .excerpt = Excerpt{image.shape, excerpt.origin}};
}

Estimate BlockCutter::bound(const Shape& block, const VolumeSource& source) const {
  const Box corner{permute(whole_.crop.origin, inverse(transpose_)), block};
  const Box kept = kept_by(corner);
  Box excerpt;
  Box inputs;
  for (int axis = 0; axis < 3; ++axis) {
    const AxisWeights& along = whole_.input.to_model.axes[axis];
    // Another crop rounds the size of the network's grid differently, by up to a voxel.
    const auto scaled = [&](int64_t size, double factor, int64_t taps) {
      if (along.is_identity()) return size;
      return static_cast<int64_t>(std::ceil(static_cast<double>(size + 1) * factor)) + taps + 1;
    };
    excerpt.shape[axis] = std::min(
        grid_.image[axis], scaled(kept.shape[axis], along.zoom, 2) + 2 * (grid_.patch[axis] - 1));
    inputs.shape[axis] =
        std::min(along.input_size, scaled(excerpt.shape[axis], 1 / along.zoom, along.taps));
  }
  const PreparedVolume planned = plan(corner, excerpt, inputs);
  Estimate bound = estimate_case(whole_.model, planned, predictor_.options(),
                                 EngineAccess::state(predictor_).window.backend());
  const int64_t voxels = voxel_count(inputs.shape);
  const int64_t values = source.channels * voxels;
  const bool has_mask = std::ranges::any_of(whole_.model.pipeline().channels, uses_mask);
  const bool works_in_place = source.channels == 1 && transpose_ == kUnturned;
  const int64_t reading =
      values * (kFloatBytes + source.buffer_bytes_per_value) + source.buffer_bytes;
  const int64_t resampling =
      (works_in_place ? 0 : values * kFloatBytes) + (has_mask ? 2 * voxels : 0) +
      (source.channels > 1 ? source.channels * voxel_count(excerpt.shape) * kFloatBytes : 0) +
      resampling_bytes(planned.input.to_model);
  // The plans for the whole scan stay while blocks run.
  const int64_t tables = table_bytes(whole_);
  bound.preparing_bytes = tables + table_bytes(planned) + std::max(reading, resampling);
  bound.predicting_bytes += tables;
  return bound;
}

PreparedScan BlockCutter::prepare(const ScanSurvey& survey, const Box& block) const {
  const Box kept = kept_by(block);
  Box excerpt;
  Box inputs;
  for (int axis = 0; axis < 3; ++axis) {
    const auto [first, count] = tiles_for(axis, kept);
    const std::vector<int64_t>& starts = grid_.axes[axis].starts;
    excerpt.origin[axis] = starts[first];
    excerpt.shape[axis] =
        std::min(starts[first + count - 1] + grid_.patch[axis], grid_.image[axis]) - starts[first];
    std::tie(inputs.origin[axis], inputs.shape[axis]) =
        inputs_for(whole_.input.to_model.axes[axis], excerpt.origin[axis], excerpt.shape[axis]);
  }
  PreparedVolume prepared = plan(block, excerpt, inputs);
  for (int axis = 0; axis < 3; ++axis) inputs.origin[axis] += whole_.crop.origin[axis];
  const Box region = permuted(inputs, inverse(transpose_));

  Image& image = prepared.input.image;
  const int64_t voxels = voxel_count(region.shape);
  Buffer<float> as_read(image.channels * voxels);
  survey.source().read(region, as_read);
  if (image.channels > 1) image.voxels = Buffer<float>(image.channels * voxel_count(image.shape));
  const ResamplePlan& to_model = prepared.input.to_model;
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    const Normalization& how = whole_.model.pipeline().channels[channel];
    Buffer<float> values = image.channels == 1 && transpose_ == kUnturned
                               ? std::exchange(as_read, {})
                               : turned(&as_read[channel * voxels], region.shape, transpose_);
    Buffer<uint8_t> mask = uses_mask(how) ? survey.mask()->read(region) : Buffer<uint8_t>();
    if (!mask.empty() && transpose_ != kUnturned)
      mask = turned(mask.data(), region.shape, transpose_);
    normalize(values, how, mask.data(), survey.statistics(channel, how));
    mask = {};
    std::vector<ValueRange> ranges;
    if (to_model.clip && to_model.coarse_axis) {
      ranges = survey.ranges(channel, how, transpose_[*to_model.coarse_axis], region);
    } else if (to_model.clip) {
      ranges = {survey.range(channel, how)};
    }
    values = resample_excerpt(to_model, std::move(values), ranges);
    if (image.channels == 1) {
      image.voxels = values;
    } else {
      std::ranges::copy(values, &image.voxels[channel * values.size()]);
    }
  }
  return EngineAccess::wrap(std::move(prepared));
}

}  // namespace tileseg
