#include "backends/devices.h"

#ifdef TILESEG_WITH_CUDA
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda_runtime_api.h>
#endif

#include <charconv>
#include <limits>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

struct GpuCount {
  int count = 0;
  std::string why_no_more;
};

#ifdef TILESEG_WITH_CUDA

GpuCount count_gpus() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    cudaGetLastError();  // clears the error, which would otherwise surface in a later call
    return {0, cudaGetErrorString(status)};
  }
  return {count, "CUDA sees " + std::to_string(count) + " GPUs"};
}

int64_t free_gpu_bytes(int index) {
  const c10::cuda::CUDAGuard current(static_cast<c10::DeviceIndex>(index));
  size_t unused = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&unused, &total));
  // Blocks that LibTorch keeps cached are free for it, though not for the driver.
  const auto stats =
      c10::cuda::CUDACachingAllocator::getDeviceStats(static_cast<c10::DeviceIndex>(index));
  return static_cast<int64_t>(unused) + stats.reserved_bytes[0].current -
         stats.allocated_bytes[0].current;
}

#else

GpuCount count_gpus() {
  return {0, "this build has no CUDA; `./run build cuda` makes one that has"};
}

int64_t free_gpu_bytes(int /*index*/) { return 0; }

#endif

}  // namespace

Device Device::parse(std::string_view name) {
  if (name == "cpu") return {};
  if (name == "cuda") return {Type::kCuda, 0};
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    int index = -1;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + kPrefix.size(), end, index).ptr == end && index >= 0) {
      return {Type::kCuda, index};
    }
  }
  throw OptionError("the device '" + std::string(name) +
                    "' is not supported; use cpu, cuda or cuda:N");
}

Device Device::best() { return count_gpus().count > 0 ? Device{Type::kCuda, 0} : Device{}; }

std::string to_string(const Device& device) {
  return device.type == Device::Type::kCpu ? "cpu" : "cuda:" + std::to_string(device.index);
}

void require_device(const Device& device) {
  if (device.type == Device::Type::kCpu) return;
  if (const GpuCount gpus = count_gpus(); device.index < 0 || device.index >= gpus.count) {
    throw ComputeError("the device " + to_string(device) +
                       " is not available: " + gpus.why_no_more);
  }
}

int64_t free_device_bytes(const Device& device) {
  return device.type == Device::Type::kCpu ? std::numeric_limits<int64_t>::max()
                                           : free_gpu_bytes(device.index);
}

}  // namespace tileseg
