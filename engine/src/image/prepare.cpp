#include "image/prepare.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "image/crop.h"
#include "image/normalize.h"
#include "image/resample_labels.h"
#include "support/strided.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

void check_scan(const Pipeline& pipeline, const Image& scan) {
  if (scan.channels != std::ssize(pipeline.channels)) {
    throw InputError("the model takes " + std::to_string(pipeline.channels.size()) +
                     " channels, but the scan has " + std::to_string(scan.channels));
  }
  if (std::ranges::min(scan.shape) < 1 ||
      scan.voxels.size() != scan.channels * voxel_count(scan.shape)) {
    throw InputError("the scan holds " + std::to_string(scan.voxels.size()) +
                     " values, which does not fit its shape of " + to_string(scan.shape));
  }
}

void check_previous_stage(const Pipeline& pipeline, const Image& scan, const LabelMap* labels) {
  const auto& known = pipeline.previous_stage_labels;
  if (known.empty() != (labels == nullptr)) {
    throw InputError(known.empty()
                         ? "the model is not a cascade, so it takes no earlier labels"
                         : "the model is a cascade and needs the previous stage's labels");
  }
  if (labels == nullptr) return;
  if (labels->shape != scan.shape || labels->voxels.size() != voxel_count(scan.shape)) {
    throw InputError("the previous stage's labels have " + to_string(labels->shape) +
                     " voxels, but the scan has " + to_string(scan.shape));
  }
  // nnU-Net writes the index of a class, which for labels with gaps is not one of them, so only
  // what lies above them all shows that this is no result of the previous stage.
  if (const uint16_t largest = std::ranges::max(labels->voxels);
      largest > std::ranges::max(known)) {
    throw InputError("the previous stage's labels reach " + std::to_string(largest) +
                     ", but the model's highest label is " +
                     std::to_string(std::ranges::max(known)));
  }
}

bool needs_mask(const Pipeline& pipeline) {
  return !pipeline.previous_stage_labels.empty() ||
         std::ranges::any_of(pipeline.channels, uses_mask);
}

/// The most that resample() holds beside an output that is already allocated.
int64_t bytes_on_the_way(const ResamplePlan& plan) {
  Shape shape = plan.input_shape();
  int64_t most = voxel_count(shape);
  std::vector<int> passes = pass_order(plan);
  if (!passes.empty()) passes.pop_back();
  for (const int axis : passes) {
    const int64_t before = voxel_count(shape);
    shape[axis] = plan.axes[axis].output_size();
    most = std::max(most, before + voxel_count(shape));
  }
  return most * int64_t{sizeof(float)};
}

/// Copies the crop out of one volume on the scan's grid, along the model's axes.
template <class T, class U>
void cut_out(const T* volume, const PreparedVolume& prepared, U* target) {
  Strided<const T>::dense(volume, prepared.scan_shape)
      .permuted(prepared.model.pipeline().transpose)
      .cropped(prepared.crop)
      .copy_to(target);
}

}  // namespace

PreparedVolume plan_preparation(const Model& model, const Grid& scan, const Box& box,
                                ResampleWhen when) {
  if (std::ranges::min(scan.shape) < 1) throw InputError("the scan has no voxels");
  for (const double spacing : scan.spacing) {
    if (!std::isfinite(spacing) || spacing <= 0) {
      throw InputError("the scan's spacing must be positive, found " + std::to_string(spacing));
    }
  }
  const Pipeline& pipeline = model.pipeline();
  const Box crop{permute(box.origin, pipeline.transpose), permute(box.shape, pipeline.transpose)};
  const Grid from{crop.shape, permute(scan.spacing, pipeline.transpose)};
  Grid to{crop.shape, target_spacing(pipeline, from.spacing)};
  if (pipeline.image_resampling.enabled) to.shape = shape_at_spacing(from, to.spacing);
  return {.model = model,
          .scan_shape = scan.shape,
          .crop = crop,
          .source = from,
          .input = {.image = {std::ssize(pipeline.channels), to.shape, to.spacing, {}},
                    .to_model = plan_resampling(pipeline.image_resampling, from, to),
                    .awaits_resampling = when == ResampleWhen::kLater && from.shape != to.shape},
          .back_to_scan = plan_resampling(pipeline.logit_resampling, to, from)};
}

int64_t table_bytes(const PreparedVolume& planned) {
  size_t bytes = 0;
  for (const ResamplePlan* plan : {&planned.input.to_model, &planned.back_to_scan}) {
    for (const AxisWeights& axis : plan->axes)
      bytes += axis.first.size() * sizeof(int64_t) +
               axis.weights.size() * (sizeof(double) + sizeof(float));
  }
  return static_cast<int64_t>(bytes);
}

int64_t input_bytes(const PreparedVolume& planned) {
  const bool cascade = !planned.model.pipeline().previous_stage_labels.empty();
  const Image& image = planned.input.image;
  const int64_t awaiting = planned.input.awaits_resampling
                               ? image.channels * voxel_count(planned.crop.shape) * 4 +
                                     resampling_bytes(planned.input.to_model)
                               : 0;
  return table_bytes(planned) + awaiting +
         voxel_count(image.shape) * (image.channels * 4 + (cascade ? 2 : 0));
}

int64_t preparing_bytes(const PreparedVolume& planned) {
  const Pipeline& pipeline = planned.model.pipeline();
  const Image& image = planned.input.image;
  const int64_t crop = voxel_count(planned.crop.shape);
  const Shape& stored = planned.input.awaits_resampling ? planned.crop.shape : image.shape;
  const int64_t channel = voxel_count(stored) * 4;
  const int64_t mask = needs_mask(pipeline) ? voxel_count(planned.scan_shape) + crop : 0;
  const int64_t intensities =
      image.channels * channel +
      (stored == planned.crop.shape ? 0 : bytes_on_the_way(planned.input.to_model));
  if (pipeline.previous_stage_labels.empty()) return table_bytes(planned) + mask + intensities;
  const ResamplePlan labels =
      plan_resampling(pipeline.label_resampling, planned.source, {image.shape, image.spacing});
  return table_bytes(planned) + mask + 2 * crop +
         std::max(intensities, image.channels * channel + label_resampling_bytes(labels));
}

PreparedVolume prepare(const Model& model, const Image& scan, const LabelMap* previous_stage,
                       ResampleWhen when) {
  const Pipeline& pipeline = model.pipeline();
  check_scan(pipeline, scan);
  check_previous_stage(pipeline, scan, previous_stage);
  PreparedVolume prepared =
      plan_preparation(model, {scan.shape, scan.spacing}, nonzero_box(scan), when);
  const int64_t crop_voxels = voxel_count(prepared.crop.shape);

  Buffer<uint8_t> mask;
  if (needs_mask(pipeline)) {
    mask = Buffer<uint8_t>(crop_voxels);
    cut_out(filled_nonzero_mask(scan).data(), prepared, mask.data());
  }

  Buffer<int16_t> labels;
  if (previous_stage != nullptr) {
    labels = Buffer<int16_t>(crop_voxels);
    cut_out(previous_stage->voxels.data(), prepared, labels.data());
    // Earlier foreground counts as inside the mask; background outside it is a label of its own.
    for (int64_t i = 0; i < crop_voxels; ++i) {
      if (labels[i] != 0) mask[i] = 1;
      if (mask[i] == 0) labels[i] = -1;
    }
  }

  Image& image = prepared.input.image;
  const Shape& stored = prepared.input.awaits_resampling ? prepared.crop.shape : image.shape;
  image.voxels = Buffer<float>(image.channels * voxel_count(stored));
  const bool resampled = stored != prepared.crop.shape;
  for (int64_t channel = 0; channel < scan.channels; ++channel) {
    const Normalization& how = pipeline.channels[channel];
    float* target = &image.voxels[channel * voxel_count(stored)];
    Buffer<float> values =
        resampled ? Buffer<float>(crop_voxels) : Buffer<float>(std::span(target, crop_voxels));
    cut_out(&scan.voxels[channel * voxel_count(scan.shape)], prepared, values.data());
    normalize(values, how, uses_mask(how) ? mask.data() : nullptr);
    if (resampled) resample(prepared.input.to_model, std::move(values), target);
  }

  if (!labels.empty()) {
    prepared.input.previous_stage = resample_labels(pipeline.label_resampling, prepared.source,
                                                    {image.shape, image.spacing}, labels);
  }
  return prepared;
}

NetworkInput resampled(NetworkInput input) {
  if (!std::exchange(input.awaits_resampling, false)) return input;
  Image& image = input.image;
  Buffer<float> crop =
      std::exchange(image.voxels, Buffer<float>(image.channels * voxel_count(image.shape)));
  const int64_t crop_voxels = crop.size() / image.channels;
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    resample(input.to_model, Buffer<float>(std::span(&crop[channel * crop_voxels], crop_voxels)),
             &image.voxels[channel * voxel_count(image.shape)]);
  }
  return input;
}

}  // namespace tileseg
