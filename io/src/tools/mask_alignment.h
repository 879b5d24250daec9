// Brings a mask onto the axes of its scan or of another mask, so that their voxels can be compared.
#pragma once

#include "tools/mask_folder.h"

namespace tileseg {

/// Returns the prediction's labels along the axes of the reference's file, by swapping and
/// reversing their own. The reference's labels are not looked at, so it may stand for a scan. With
/// `ignore_geometry`, or if a file holds no orientation, both stay as stored. Throws InputError
/// unless they then cover the same voxels.
LabelMap align_mask(const Mask& reference, const Mask& prediction, bool ignore_geometry);

}  // namespace tileseg
