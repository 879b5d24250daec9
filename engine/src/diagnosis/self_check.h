// Compares a backend with ATen on the CPU.
#pragma once

#include "tileseg/doctor.h"
#include "window/sliding_window.h"

namespace tileseg {

using BackendFactory = std::function<BackendParts(const Model&, const PredictorOptions&)>;

/// Segments small scans with small networks that between them use every kind of layer and step,
/// under both memory policies. A failure of the backend is a problem, not an exception.
BackendCheck check_backend(const PredictorOptions& options, const BackendFactory& make_backend);

}  // namespace tileseg
