// A second device for machines without a GPU.
//
// It is LibTorch's PrivateUse1 device with memory of its own, on which the CPU's operators run.
// As on a GPU, tensors reach it only by a transfer, an operator refuses to mix its tensors with
// the host's, and its allocator throws c10::OutOfMemoryError. Operators and transfers that do not
// block are put off, as simulated_stream.h describes.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>

namespace tileseg {

c10::Device simulated_device();

/// The same memory, as a CPU tensor that does not keep it alive.
at::Tensor host_alias(const at::Tensor& tensor);

/// While it lives, the device refuses any single allocation above `bytes`.
class SimulatedAllocationLimit {
 public:
  explicit SimulatedAllocationLimit(size_t bytes);
  SimulatedAllocationLimit(const SimulatedAllocationLimit&) = delete;
  SimulatedAllocationLimit& operator=(const SimulatedAllocationLimit&) = delete;
  ~SimulatedAllocationLimit();
};

}  // namespace tileseg
