// The code that a model names and tileseg does not run: its trainer, and its network's classes.
#pragma once

#include "checkpoint.h"
#include "plans.h"

namespace tileseg {

/// Throws ModelError unless the trainer is known to build the network that the plans and weights
/// describe.
void require_known_trainer(const Checkpoint& checkpoint);

/// Throws ModelError if the plans take a network or block from another package than nnU-Net's. It
/// may compute something else than the built-in class of its name.
void require_stock_classes(const Configuration& configuration);

}  // namespace tileseg
