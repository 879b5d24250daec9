// A second device for machines without a GPU.
//
// It is LibTorch's PrivateUse1 device with memory of its own, on which the CPU's operators run.
// As on a GPU, tensors reach it only by a transfer, an operator refuses to mix its tensors with
// the host's, and its allocator throws c10::OutOfMemoryError.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace tileseg {

c10::Device simulated_device();

/// While it lives, the device refuses any single allocation above `bytes`.
class SimulatedAllocationLimit {
 public:
  explicit SimulatedAllocationLimit(size_t bytes);
  SimulatedAllocationLimit(const SimulatedAllocationLimit&) = delete;
  SimulatedAllocationLimit& operator=(const SimulatedAllocationLimit&) = delete;
  ~SimulatedAllocationLimit();
};

}  // namespace tileseg
