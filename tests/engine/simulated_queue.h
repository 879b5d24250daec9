// The tuned GPU backend without a GPU.
//
// Its kernels run thread by thread on the simulated device's memory, and ATen on the CPU stands in
// for cuDNN. As on a GPU, fresh and shared memory hold rubbish, and so does a download's target
// until its fence has been waited for.
#pragma once

#include "backends/select.h"

namespace tileseg {

/// `tamper` may change each kernel before it runs.
std::shared_ptr<cuda::Queue> make_simulated_queue(at::ScalarType precision,
                                                  std::function<void(cuda::Kernel&)> tamper = {});

/// make_backend(), or else the tuned GPU backend on a simulated queue.
BackendParts make_test_backend(const Model& model, const PredictorOptions& options, bool simulated);

}  // namespace tileseg
