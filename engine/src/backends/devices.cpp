#include "backends/devices.h"

#ifdef TILESEG_WITH_CUDA
#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda_runtime_api.h>
#endif

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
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

void ask_cuda(GpuSurvey& survey) {
  survey.build_version = CUDART_VERSION;
  int count = 0;
  cudaError_t status = cudaDriverGetVersion(&survey.driver_version);
  if (status == cudaSuccess) status = cudaGetDeviceCount(&count);
  for (int index = 0; index < count && status == cudaSuccess; ++index) {
    cudaDeviceProp gpu{};
    status = cudaGetDeviceProperties(&gpu, index);
    survey.gpus.push_back({gpu.name, 10 * gpu.major + gpu.minor, gpu.totalGlobalMem});
  }
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // It would otherwise surface in a later call.
  survey.error = cudaGetErrorString(status);
  survey.gpus.clear();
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
      static_cast<double>(bytes) / static_cast<double>(gpu_survey().gpus.at(index).memory_bytes);
  c10::cuda::CUDACachingAllocator::setMemoryFraction(std::min(share, 1.0), device);
}

#else

void ask_cuda(GpuSurvey& /*survey*/) {}
void release_gpu_cache() {}
GpuMemory gpu_memory(int /*index*/) { return {}; }
void cap_gpu_allocator(int /*index*/, int64_t /*bytes*/) {}

#endif

bool has_nvidia_card() {
  std::error_code unreadable;
  for (const auto& card : std::filesystem::directory_iterator("/sys/bus/pci/devices", unreadable)) {
    std::string vendor;
    std::string kind;
    std::ifstream(card.path() / "vendor") >> vendor;
    std::ifstream(card.path() / "class") >> kind;
    if (vendor == "0x10de" && kind.starts_with("0x03")) return true;  // NVIDIA, and a display card
  }
  return false;
}

}  // namespace

const GpuSurvey& gpu_survey() {
  static const GpuSurvey survey = [] {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    GpuSurvey found{.has_card = has_nvidia_card(),
                    .all_hidden = visible != nullptr && (*visible == '\0' || *visible == '-')};
    ask_cuda(found);
    return found;
  }();
  return survey;
}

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
  return gpus.empty() ? Device{.in_place_of_gpu = true} : gpus.front();
}

std::string to_string(const Device& device) {
  return device.type == Device::Type::kCpu ? "cpu" : "cuda:" + std::to_string(device.index);
}

void require_device(const Device& device) {
  if (device.type == Device::Type::kCpu) return;
  if (const std::string why = why_unusable(gpu_survey(), device.index); !why.empty()) {
    throw ComputeError("the device " + to_string(device) + " is not available: " + why);
  }
}

std::vector<Device> usable_gpus() {
  std::vector<Device> gpus;
  for (int index = 0; index < std::ssize(gpu_survey().gpus); ++index) {
    if (why_unusable(gpu_survey(), index).empty()) gpus.push_back({Device::Type::kCuda, index});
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
  const GpuSurvey& survey = gpu_survey();
  for (int index = 0; index == 0 || index < std::ssize(survey.gpus); ++index) {
    const std::string name = "cuda:" + std::to_string(index) + ": ";
    if (const std::string why = why_unusable(survey, index); !why.empty()) {
      lines.push_back(c10::str(name, "not available: ", why));
    } else {
      const GpuSurvey::Gpu& gpu = survey.gpus[index];
      lines.push_back(
          c10::str(name, gpu.name, ", sm_", gpu.capability, ", ", gpu.memory_bytes >> 20U, " MiB"));
    }
  }
  return lines;
}

}  // namespace tileseg
