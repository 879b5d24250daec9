// What this build knows about the machine's devices.
#pragma once

#include <cstdint>

#include "backends/gpu_survey.h"
#include "tileseg/options.h"
#include "window/memory_plan.h"

namespace tileseg {

/// Made once, as CUDA too looks for GPUs only once in a process.
const GpuSurvey& gpu_survey();

/// Throws ComputeError, saying why, unless the device can be used.
void require_device(const Device& device);

std::vector<Device> usable_gpus();

/// `limit` is PredictorOptions::device_memory_limit. The CPU reports no bound.
DeviceRoom device_room(const Device& device, int64_t limit);

void release_cached_memory(const Device& device);

/// For people.
std::string describe_cuda_build();
std::vector<std::string> describe_devices();

}  // namespace tileseg
