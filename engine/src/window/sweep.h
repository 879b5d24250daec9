// The one loop over tiles.
#pragma once

#include "window/fold_sums.h"

namespace tileseg {

/// The scan's tiles. Those of a block are a part of the whole scan's, with the weights they have
/// there.
TileGrid tiles_of(const PreparedVolume& scan, const PredictorOptions& options);

/// The shape and the size of the ring that sweep() gives each group of folds.
Accumulator::RingShape ring_shape(const TileExecutor& executor, const TileGrid& grid,
                                  int64_t classes);
int64_t ring_bytes(const TileExecutor& executor, const TileGrid& grid, int64_t classes);

/// May read the planes below `final_planes` that are new since the last call, and the one before.
using PlaneReader = std::function<void(FoldSums& sums, int64_t final_planes)>;

/// Adds all tiles to sums at `place`, layer by layer along the first axis, and calls `read` as
/// planes become final. The tiles' time and passes are added to the report.
void sweep(const Run& run, const NetworkInput& input, const TileGrid& grid,
           const FoldGroups& groups, Place place, RunReport& report, const PlaneReader& read);

}  // namespace tileseg
