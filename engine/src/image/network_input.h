// The network's input as one image, which is how nnU-Net's own preprocessing gives it.
#pragma once

#include "image/prepare.h"

namespace tileseg {

/// Throws InputError unless the image has the network's channels, and values for its shape.
void check_network_input(const Model& model, const Image& input);

/// `crop` lies along the model's axes. Throws InputError.
PreparedVolume adopt_network_input(const Model& model, const Image& input, const Grid& scan,
                                   const Box& crop);

/// A copy. `input` awaits no resampling.
Image with_one_hot_channels(const NetworkInput& input, const Pipeline& pipeline);

}  // namespace tileseg
