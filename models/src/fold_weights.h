// Matches a checkpoint's weights to a network's layers.
#pragma once

#include "checkpoint.h"
#include "unet_builder.h"

namespace tileseg {

/// Running statistics in the weights mean batch norm, whatever the plans say: nnUNetTrainerBN
/// swaps the norm in its code and leaves the plans as they were.
void adopt_running_statistics(const Checkpoint& checkpoint, Architecture& architecture);

/// Throws ModelError, naming it, for a weight that is missing, misshapen or unexplained.
FoldWeights load_fold(const Checkpoint& checkpoint, const Blueprint& blueprint);

}  // namespace tileseg
