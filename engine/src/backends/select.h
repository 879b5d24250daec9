// Turns options into a backend.
#pragma once

#include "backends/cuda/queue.h"
#include "diagnosis/self_check.h"

namespace tileseg {

bool runs_in_half(const PredictorOptions& options);

/// Checks the options, and loads every fold onto their device. On a GPU, the tuned backend is
/// used only if it passes its checks; else ATen is, with a warning.
BackendParts make_backend(const Model& model, const PredictorOptions& options);

/// The same without those checks.
BackendParts make_unchecked_backend(const Model& model, const PredictorOptions& options);

/// The tuned GPU backend on any queue.
BackendParts make_queue_backend(const Model& model, const PredictorOptions& options,
                                const std::shared_ptr<cuda::Queue>& queue);

}  // namespace tileseg
