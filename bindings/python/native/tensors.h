// The parts of the binding that need LibTorch's headers.
#pragma once

#include "arrays.h"
#include "tileseg/predictor.h"

namespace tileseg::python {

/// `forward` takes a tile and returns its logits, both as DLPack capsules. It may be called, and
/// dropped, on any thread.
std::shared_ptr<const Module> borrow_callable(nb::object forward, const Device& device);

/// (class, z, y, x) on the input's grid.
Buffer<float> logits_of(Predictor& predictor, const Image& preprocessed, const Request& request,
                        RunReport& report);

}  // namespace tileseg::python
