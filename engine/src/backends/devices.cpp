#include "backends/devices.h"

#ifdef TILESEG_WITH_CUDA
#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda_runtime_api.h>
#endif

#include <algorithm>
#include <charconv>
#include <ranges>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

/// Set aside from a limit for what LibTorch does not allocate: CUDA's context and libraries' code.
constexpr int64_t kContextBytes = 800'000'000;

struct GpuMemory {
  int64_t free = 0;       ///< For LibTorch, so with the blocks that it keeps cached.
  int64_t allocated = 0;  ///< By LibTorch in this process.
};

#ifdef TILESEG_WITH_CUDA

/// Also clears the error, which would otherwise surface in a later call.
std::string problem_of(cudaError_t status) {
  static_cast<void>(cudaGetLastError());
  return cudaGetErrorString(status);
}

int gpu_count() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    problem_of(status);
    return 0;
  }
  return count;
}

/// Empty if the GPU can be used.
std::string why_unusable(int index) {
  int count = 0;
  cudaDeviceProp gpu{};
  cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && (index < 0 || index >= count))
    return "CUDA sees " + std::to_string(count) + " GPUs";
  if (status == cudaSuccess) status = cudaGetDeviceProperties(&gpu, index);
  if (status != cudaSuccess) return problem_of(status);
  const bool too_old = CUDART_VERSION >= 13000 && 10 * gpu.major + gpu.minor < 75;
  return too_old ? "CUDA 13 needs a compute capability of 7.5 or more" : "";
}

cudaDeviceProp properties(int index) {
  cudaDeviceProp gpu{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&gpu, index));
  return gpu;
}

std::string describe_gpu(int index) {
  const cudaDeviceProp gpu = properties(index);
  return std::string(gpu.name) + ", sm_" + std::to_string(10 * gpu.major + gpu.minor) + ", " +
         std::to_string(gpu.totalGlobalMem >> 20U) + " MiB";
}

void release_gpu_cache() { c10::cuda::CUDACachingAllocator::emptyCache(); }

/// cuDNN's workspace in a graph counts as cached for LibTorch, but nothing else can have it.
int64_t bytes_kept_for_graphs(c10::DeviceIndex device) {
  if (c10::cuda::CUDACachingAllocator::name() != "native") return 0;  // the other has no snapshots
  size_t bytes = 0;
  for (const auto& segment : c10::cuda::CUDACachingAllocator::snapshot().segments) {
    if (segment.device == device && segment.owner_private_pool_id != c10::MempoolId_t())
      bytes += segment.total_size - segment.allocated_size;
  }
  return static_cast<int64_t>(bytes);
}

GpuMemory gpu_memory(int index) {
  at::globalContext().lazyInitDevice(at::kCUDA);  // the allocator has no statistics before
  const auto device = static_cast<c10::DeviceIndex>(index);
  const c10::cuda::CUDAGuard current(device);
  size_t unused = 0;
  size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&unused, &total));
  const auto stats = c10::cuda::CUDACachingAllocator::getDeviceStats(device);
  const int64_t allocated = stats.allocated_bytes[0].current + bytes_kept_for_graphs(device);
  return {static_cast<int64_t>(unused) + stats.reserved_bytes[0].current - allocated, allocated};
}

void cap_gpu_allocator(int index, int64_t bytes) {
  at::globalContext().lazyInitDevice(at::kCUDA);
  const auto device = static_cast<c10::DeviceIndex>(index);
  const c10::cuda::CUDAGuard current(device);
  const double share =
      static_cast<double>(bytes) / static_cast<double>(properties(index).totalGlobalMem);
  c10::cuda::CUDACachingAllocator::setMemoryFraction(std::min(share, 1.0), device);
}

#else

int gpu_count() { return 0; }
std::string why_unusable(int /*index*/) {
  return "this build has no CUDA; `./run build cuda` makes one that has";
}
std::string describe_gpu(int /*index*/) { return {}; }
void release_gpu_cache() {}
GpuMemory gpu_memory(int /*index*/) { return {}; }
void cap_gpu_allocator(int /*index*/, int64_t /*bytes*/) {}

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

std::vector<Device> Device::parse_list(std::string_view names) {
  if (names == "cuda:all") {
    std::vector<Device> gpus = usable_gpus();
    if (gpus.empty()) require_device({Type::kCuda, 0});
    return gpus;
  }
  std::vector<Device> devices;
  for (const auto name : std::views::split(names, ','))
    devices.push_back(parse({name.begin(), name.end()}));
  if (devices.empty()) throw OptionError("no device is named");
  return devices;
}

Device Device::best() {
  const std::vector<Device> gpus = usable_gpus();
  return gpus.empty() ? Device() : gpus.front();
}

std::string to_string(const Device& device) {
  return device.type == Device::Type::kCpu ? "cpu" : "cuda:" + std::to_string(device.index);
}

void require_device(const Device& device) {
  if (device.type == Device::Type::kCpu) return;
  if (const std::string why = why_unusable(device.index); !why.empty()) {
    throw ComputeError("the device " + to_string(device) + " is not available: " + why);
  }
}

std::vector<Device> usable_gpus() {
  std::vector<Device> gpus;
  for (int index = 0, count = gpu_count(); index < count; ++index) {
    if (why_unusable(index).empty()) gpus.push_back({Device::Type::kCuda, index});
  }
  return gpus;
}

void release_cached_memory(const Device& device) {
  if (device.type != Device::Type::kCpu) release_gpu_cache();
}

DeviceRoom device_room(const Device& device, int64_t limit) {
  DeviceRoom room;
  if (device.type == Device::Type::kCpu) return room;
  const GpuMemory memory = gpu_memory(device.index);
  if (limit > 0) room.allowed = limit - kContextBytes - memory.allocated;
  room.free = std::min(memory.free, room.allowed);
  return room;
}

void cap_device_memory(const Device& device, int64_t bytes) {
  if (device.type == Device::Type::kCpu) return;
  require_device(device);
  if (bytes <= kContextBytes)
    throw OptionError("a GPU's memory limit must be above the 0.8 GB set aside for CUDA itself");
  cap_gpu_allocator(device.index, bytes - kContextBytes);
}

std::string describe_cuda_build() {
#ifdef TILESEG_WITH_CUDA
  return "CUDA " + std::to_string(CUDART_VERSION / 1000) + "." +
         std::to_string(CUDART_VERSION % 1000 / 10) + ", cuDNN " +
         std::to_string(at::detail::getCUDAHooks().versionCuDNN());
#else
  return "no CUDA";
#endif
}

std::vector<std::string> describe_devices() {
  std::vector<std::string> lines{"cpu: " + std::to_string(thread_count()) + " threads"};
  for (int index = 0; index < std::max(1, gpu_count()); ++index) {
    const std::string why = why_unusable(index);
    lines.push_back("cuda:" + std::to_string(index) + ": " +
                    (why.empty() ? describe_gpu(index) : "not available: " + why));
  }
  return lines;
}

}  // namespace tileseg
