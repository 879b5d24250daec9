// Signs that a scan is not what its model was trained on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tileseg/model.h"

namespace tileseg {

/// Warnings, which do not name the file, for a blank channel, values that cannot be a CT model's
/// Hounsfield units, and a spacing far from the model's. Looks at a sample of the voxels. With
/// `sampled_shape`, `image` already is such a sample of a scan of that shape.
std::vector<std::string> plausibility_warnings(const Pipeline& pipeline, const Image& image,
                                               std::optional<Shape> sampled_shape = {});

}  // namespace tileseg
