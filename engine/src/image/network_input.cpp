#include "image/network_input.h"

#include <algorithm>

#include "tileseg/errors.h"

namespace tileseg {

void check_network_input(const Model& model, const Image& input) {
  if (const int64_t channels = model.network().input_channels; input.channels != channels) {
    throw InputError("the network takes " + std::to_string(channels) +
                     " channels, but the preprocessed image has " + std::to_string(input.channels));
  }
  if (input.voxels.size() != value_count(input.shape, input.channels))
    throw InputError("the preprocessed image does not have " + to_string(input.shape) + " voxels");
}

PreparedVolume adopt_network_input(const Model& model, const Image& input, const Grid& scan,
                                   const Box& crop) {
  check_network_input(model, input);
  value_count(scan.shape, 1);
  const Pipeline& pipeline = model.pipeline();
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    const int own = pipeline.transpose[axis];
    box.origin[own] = crop.origin[axis];
    box.shape[own] = crop.shape[axis];
    if (box.origin[own] < 0 || box.shape[own] < 1 ||
        box.shape[own] > scan.shape[own] - box.origin[own]) {
      throw InputError("the crop does not lie within the scan's " + to_string(scan.shape) +
                       " voxels");
    }
  }
  PreparedVolume prepared = plan_preparation(model, scan, box, ResampleWhen::kNow);
  Image& image = prepared.input.image;
  if (input.shape != image.shape) {
    throw InputError("the preprocessed image has " + to_string(input.shape) +
                     " voxels, but this model makes " + to_string(image.shape) + " of that crop");
  }
  image.channels = input.channels;
  image.voxels = input.voxels;
  return prepared;
}

Image with_one_hot_channels(const NetworkInput& input, const Pipeline& pipeline) {
  Image image = input.image;
  if (!input.previous_stage.empty()) image.channels += std::ssize(pipeline.previous_stage_labels);
  image.voxels = Buffer<float>(value_count(image.shape, image.channels));
  std::ranges::copy(input.image.voxels, image.voxels.begin());
  int64_t next = input.image.voxels.size();
  for (const int label : pipeline.previous_stage_labels) {
    for (const int16_t value : input.previous_stage) image.voxels[next++] = value == label ? 1 : 0;
  }
  return image;
}

}  // namespace tileseg
