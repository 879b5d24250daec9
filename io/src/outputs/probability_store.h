// All probabilities as an OME-Zarr store of 16-bit values, which lies over the scan. A .pkl beside
// it gives `tileseg ensemble` the geometry, as for nnU-Net's .npz.
#pragma once

#include "formats/zarr/zarr_volume.h"
#include "outputs/output.h"

namespace tileseg {

std::unique_ptr<const Output> probability_store_output();

/// The store and the .pkl.
std::vector<OutputFile> probability_store_files();

/// Returns a reader of a volume whose values count in `steps` from 0 to 1.
ChannelReader probabilities_in(const ZarrVolume& volume, double steps);

}  // namespace tileseg
