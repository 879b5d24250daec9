// Moves a cascade's earlier labels to the model's grid.
#pragma once

#include "image/resample.h"

namespace tileseg {

/// Interpolates each label's share of every output voxel and lets `how` choose among them.
/// Labels may be -1, nnU-Net's mark for background outside the nonzero region.
Buffer<int16_t> resample_labels(const Resampling& how, const Grid& from, const Grid& to,
                                const Buffer<int16_t>& labels);

/// The most that resample_labels() allocates at once.
int64_t label_resampling_bytes(const ResamplePlan& plan);

}  // namespace tileseg
