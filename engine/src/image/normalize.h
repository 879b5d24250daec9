// nnU-Net's five intensity normalisations.
#pragma once

#include <span>

#include "tileseg/model.h"

namespace tileseg {

/// Normalises one channel in place. Where `mask` is given, a z-score measures and changes only
/// the voxels where it is nonzero. Throws InputError for RGB values outside 0 to 255.
void normalize(std::span<float> values, const Normalization& how, const uint8_t* mask);

}  // namespace tileseg
