// Turns options into a backend.
#pragma once

#include "window/sliding_window.h"

namespace tileseg {

/// Checks the options, and loads every fold onto their device.
BackendParts make_backend(const Model& model, const PredictorOptions& options);

}  // namespace tileseg
