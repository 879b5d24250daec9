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

#ifdef TILESEG_WITH_CUDA

/// Empty if the GPU can be used.
std::string why_unusable(int index) {
  int count = 0;
  int major = 0;
  int minor = 0;
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && (index < 0 || index >= count))
    return "CUDA sees " + std::to_string(count) + " GPUs";
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, index);
  if (status != cudaSuccess) {
    cudaGetLastError();  // clears the error, which would otherwise surface in a later call
    return cudaGetErrorString(status);
  }
  const bool too_old = CUDART_VERSION >= 13000 && 10 * major + minor < 75;
  return too_old ? "CUDA 13 needs a compute capability of 7.5 or more" : "";
}

void release_gpu_cache() { c10::cuda::CUDACachingAllocator::emptyCache(); }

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

std::string why_unusable(int /*index*/) {
  return "this build has no CUDA; `./run build cuda` makes one that has";
}

void release_gpu_cache() {}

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

Device Device::best() { return why_unusable(0).empty() ? Device{Type::kCuda, 0} : Device{}; }

std::string to_string(const Device& device) {
  return device.type == Device::Type::kCpu ? "cpu" : "cuda:" + std::to_string(device.index);
}

void require_device(const Device& device) {
  if (device.type == Device::Type::kCpu) return;
  if (const std::string why = why_unusable(device.index); !why.empty()) {
    throw ComputeError("the device " + to_string(device) + " is not available: " + why);
  }
}

void release_cached_memory(const Device& device) {
  if (device.type != Device::Type::kCpu) release_gpu_cache();
}

int64_t free_device_bytes(const Device& device) {
  return device.type == Device::Type::kCpu ? std::numeric_limits<int64_t>::max()
                                           : free_gpu_bytes(device.index);
}

}  // namespace tileseg
