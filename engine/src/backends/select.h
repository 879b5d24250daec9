// Turns options into a backend.
#pragma once

#include "backends/cuda/queue.h"
#include "diagnosis/self_check.h"

namespace tileseg {

bool runs_in_half(const PredictorOptions& options);

/// Checks the options, and loads every fold onto their device. On a GPU, the tuned backend is
/// used only if it passes its check; else ATen is, with a warning.
BackendParts make_backend(const Model& model, const PredictorOptions& options);

/// The same without that check.
BackendParts make_unchecked_backend(const Model& model, const PredictorOptions& options);

/// The tuned GPU backend on any queue.
BackendParts make_queue_backend(const Model& model, const PredictorOptions& options,
                                const std::shared_ptr<cuda::Queue>& queue);

/// What `make_tuned` gives, unless `check` found a problem or the model is beyond that backend.
BackendParts tuned_or_aten(const Model& model, const PredictorOptions& options,
                           const BackendCheck& check, const BackendFactory& make_tuned);

}  // namespace tileseg
