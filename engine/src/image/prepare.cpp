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
  for (const double spacing : scan.spacing) {
    if (!std::isfinite(spacing) || spacing <= 0) {
      throw InputError("the scan's spacing must be positive, found " + std::to_string(spacing));
    }
  }
}

void check_previous_stage(const Pipeline& pipeline, const Image& scan, const LabelMap* labels) {
  const auto& known = pipeline.previous_stage_labels;
  if (known.empty() != (labels == nullptr)) {
    throw InputError(known.empty()
                         ? "the model is no cascade, so it takes no earlier labels"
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
                     ", but the model's end at " + std::to_string(std::ranges::max(known)));
  }
}

bool uses_mask(const Normalization& channel) {
  return channel.use_mask && channel.scheme == Normalization::Scheme::kZScore;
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

PreparedVolume prepare(const Model& model, const Image& scan, const LabelMap* previous_stage) {
  const Pipeline& pipeline = model.pipeline();
  check_scan(pipeline, scan);
  check_previous_stage(pipeline, scan, previous_stage);

  const Box box = nonzero_box(scan);
  const Box crop{permute(box.origin, pipeline.transpose), permute(box.shape, pipeline.transpose)};
  PreparedVolume prepared{model, scan.shape, crop, {}, {}};
  const int64_t crop_voxels = voxel_count(crop.shape);

  Buffer<uint8_t> mask;
  if (previous_stage != nullptr || std::ranges::any_of(pipeline.channels, uses_mask)) {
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

  const Grid from{crop.shape, permute(scan.spacing, pipeline.transpose)};
  Grid to{crop.shape, pipeline.spacing};
  if (pipeline.slicewise) to.spacing[0] = from.spacing[0];
  if (pipeline.image_resampling.enabled) to.shape = shape_at_spacing(from, to.spacing);
  const ResamplePlan to_model = plan_resampling(pipeline.image_resampling, from, to);
  prepared.back_to_scan = plan_resampling(pipeline.logit_resampling, to, from);

  Image& image = prepared.input.image;
  image = {scan.channels, to.shape, to.spacing,
           Buffer<float>(scan.channels * voxel_count(to.shape))};
  const bool resampled = to.shape != from.shape;
  Buffer<float> cropped(resampled ? crop_voxels : 0);
  for (int64_t channel = 0; channel < scan.channels; ++channel) {
    const Normalization& how = pipeline.channels[channel];
    float* target = image.voxels.data() + channel * voxel_count(to.shape);
    const std::span<float> values(resampled ? cropped.data() : target, crop_voxels);
    cut_out(scan.voxels.data() + channel * voxel_count(scan.shape), prepared, values.data());
    normalize(values, how, uses_mask(how) ? mask.data() : nullptr);
    if (resampled) resample(to_model, values.data(), target);
  }

  if (!labels.empty()) {
    prepared.input.previous_stage = resample_labels(pipeline.label_resampling, from, to, labels);
  }
  return prepared;
}

}  // namespace tileseg
