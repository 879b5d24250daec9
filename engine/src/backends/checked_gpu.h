// The tuned GPU backend, which runs only after it has agreed with ATen on that GPU.
#pragma once

#include "diagnosis/self_check.h"

namespace tileseg {

/// Makes the tuned backend with `make_backend`, and compares it with that factory's ATen backend on
/// a whole tile of the model. Once passed, that is not repeated for the model and device.
///
/// ATen takes its place, with a warning, if the two disagree, if `small_check` found a problem, or
/// if the model is beyond the tuned backend. One call at a time.
BackendParts tuned_or_aten(const Model& model, const PredictorOptions& options,
                           const BackendCheck& small_check, const BackendFactory& make_backend);

/// tuned_or_aten() after check_backend(), which is not repeated once a GPU has passed it.
BackendParts make_checked_gpu_backend(const Model& model, const PredictorOptions& options);

}  // namespace tileseg
