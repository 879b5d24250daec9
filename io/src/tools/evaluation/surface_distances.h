// Distances between the surfaces of two masks, as Nikolov et al. (2018) define them.
#pragma once

#include "tileseg/results.h"

namespace tileseg {

/// Measures each of `structures` in two masks of one shape. A mask of one plane has contours for
/// surfaces. Voxels where the reference has `ignored` belong to no structure in either mask.
std::vector<SurfaceScores> compare_surfaces(const LabelMap& reference, const LabelMap& prediction,
                                            const Spacing& spacing,
                                            const std::vector<Structure>& structures,
                                            std::optional<uint16_t> ignored, double tolerance);

}  // namespace tileseg
