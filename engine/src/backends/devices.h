// What this build knows about the machine's devices.
#pragma once

#include <cstdint>

#include "tileseg/options.h"

namespace tileseg {

/// Throws ComputeError, saying why, unless the device can be used.
void require_device(const Device& device);

/// What LibTorch could allocate on the device now, in bytes. The CPU reports no bound.
int64_t free_device_bytes(const Device& device);

void release_cached_memory(const Device& device);

}  // namespace tileseg
