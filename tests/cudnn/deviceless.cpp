#include "cudnn/deviceless.h"

#include <dlfcn.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>
#include <stdexcept>

// LibTorch brings cuDNN without its headers, so the few names that are needed of cuDNN 9's backend
// interface are declared here. Each function returns 0 for success.
extern "C" {
int cudnnBackendCreateDescriptor(int kind, void** descriptor);
int cudnnBackendDestroyDescriptor(void* descriptor);
int cudnnBackendSetAttribute(void* descriptor, int name, int type, int64_t count,
                             const void* values);
int cudnnBackendGetAttribute(void* descriptor, int name, int type, int64_t room, int64_t* count,
                             void* values);
int cudnnBackendFinalize(void* descriptor);
const char* cudnnGetErrorString(int status);
}

namespace tileseg {
namespace {

enum class Kind : uint8_t {
  kConvolution = 1,
  kEngine = 2,
  kConfiguration = 3,
  kHeuristics = 4,
  kPlan = 5,
  kOperation = 10,
  kGraph = 15,
  kTensor = 17,
  kDevice = 38,
};

enum ValueType : uint8_t {
  kDataType = 1,
  kInteger = 3,
  kFloat = 4,
  kConvolutionMode = 7,
  kHeuristicsMode = 8,
  kNote = 11,
  kDescriptor = 15,
  kCharacter = 24,
};

struct Attribute {
  int name;
  ValueType type;
};

constexpr Attribute kSumType{100, kDataType};
constexpr Attribute kMode{101, kConvolutionMode};
constexpr Attribute kDilation{102, kInteger};
constexpr Attribute kStride{103, kInteger};
constexpr Attribute kPaddingAfter{104, kInteger};
constexpr Attribute kPaddingBefore{105, kInteger};
constexpr Attribute kAxes{106, kInteger};
constexpr Attribute kSearchMode{200, kHeuristicsMode};
constexpr Attribute kSearchGraph{201, kDescriptor};
constexpr Attribute kSearchResults{202, kDescriptor};
constexpr Attribute kSearchDevice{204, kDescriptor};
constexpr Attribute kEngineOfConfiguration{300, kDescriptor};
constexpr Attribute kPlanConfiguration{401, kDescriptor};
constexpr Attribute kPlanWorkspace{402, kInteger};
constexpr Attribute kPlanDevice{407, kDescriptor};
constexpr Attribute kAlpha{700, kFloat};
constexpr Attribute kBeta{701, kFloat};
constexpr Attribute kSettings{702, kDescriptor};
constexpr Attribute kWeight{703, kDescriptor};
constexpr Attribute kInput{704, kDescriptor};
constexpr Attribute kOutput{705, kDescriptor};
constexpr Attribute kOperations{801, kDescriptor};
constexpr Attribute kAlignment{900, kInteger};
constexpr Attribute kElementType{901, kDataType};
constexpr Attribute kSizes{902, kInteger};
constexpr Attribute kStrides{903, kInteger};
constexpr Attribute kIdentifier{906, kInteger};
constexpr Attribute kNotes{1303, kNote};
constexpr Attribute kDeviceJson{2702, kCharacter};

constexpr int kFp32 = 0;
constexpr int kFp16 = 2;
constexpr int kCrossCorrelation = 1;
constexpr int kInstantSearch = 0;
constexpr int kFallbackSearch = 2;
constexpr int kTensorCores = 0;
constexpr int kNarrowsInputs = 1;
constexpr int kNotDeterministic = 4;

void check(int status) {
  if (status != 0) throw std::runtime_error(cudnnGetErrorString(status));
}

/// Keeps the descriptors that it refers to alive.
class Descriptor {
 public:
  explicit Descriptor(Kind kind) {
    void* created = nullptr;
    check(cudnnBackendCreateDescriptor(static_cast<int>(kind), &created));
    handle_.reset(created, cudnnBackendDestroyDescriptor);
  }

  template <class T>
  Descriptor& set(Attribute attribute, const std::vector<T>& values) {
    check(cudnnBackendSetAttribute(handle(), attribute.name, attribute.type, std::ssize(values),
                                   static_cast<const void*>(values.data())));
    return *this;
  }
  template <class T>
  Descriptor& set(Attribute attribute, T value) {
    return set(attribute, std::vector{value});
  }
  Descriptor& set(Attribute attribute, const Descriptor& other) {
    parts_.push_back(other.handle_);
    parts_.insert(parts_.end(), other.parts_.begin(), other.parts_.end());
    return set(attribute, other.handle());
  }

  /// Fills `values` from the front, and cuts off the rest.
  template <class T>
  std::vector<T> get(Attribute attribute, std::vector<T> values) const {
    int64_t count = 0;
    check(cudnnBackendGetAttribute(handle(), attribute.name, attribute.type, std::ssize(values),
                                   &count, static_cast<void*>(values.data())));
    values.resize(std::min(count, std::ssize(values)));
    return values;
  }
  std::vector<Descriptor> get(Attribute attribute, Kind kind, size_t most) const {
    std::vector<Descriptor> found;
    std::vector<void*> handles;
    while (found.size() < most) handles.push_back(found.emplace_back(kind).handle());
    found.erase(found.begin() + std::ssize(get(attribute, handles)), found.end());
    return found;
  }

  bool try_to_finish() const { return cudnnBackendFinalize(handle()) == 0; }
  Descriptor finish() const {
    check(cudnnBackendFinalize(handle()));
    return *this;
  }

 private:
  void* handle() const { return handle_.get(); }

  std::vector<std::shared_ptr<void>> parts_;
  std::shared_ptr<void> handle_;
};

/// The keys are those that cuDNN writes when it serialises a real GPU.
Descriptor describe(const DescribedGpu& gpu) {
  const std::string text =
      nlohmann::json{{"deviceName", gpu.name},
                     {"deviceVer", 10 * gpu.capability},
                     {"driverVer", 13000},
                     {"cudaDeviceId", 0},
                     {"pciDeviceId", 0},
                     {"isTccDriver", 0},
                     {"supportCoopLaunch", 1},
                     {"totalGlobalMem", gpu.memory_bytes},
                     {"l2CacheSize", gpu.cache_bytes},
                     {"multiProcessorCount", gpu.multiprocessors},
                     {"maxCtasPerSM", gpu.blocks_per_multiprocessor},
                     {"maxThreadsPerSM", gpu.threads_per_multiprocessor},
                     {"maxThreadsPerBlock", 1024},
                     {"maxGridSize", {INT32_MAX, 65535, 65535}},
                     {"maxBlockSize", {1024, 1024, 64}},
                     {"warpSize", 32},
                     {"regsPerBlock", 65536},
                     {"maxRegistersPerSM", 65536},
                     {"maxSharedMemoryPerBlock", 49152},
                     {"maxSharedMemoryPerBlockOptin", gpu.shared_bytes},
                     {"reservedSharedMemoryPerBlock", gpu.capability >= 80 ? 1024 : 0},
                     {"smClockRateKHz", 1000 * gpu.clock_mhz},
                     {"memClockRateKHz", 1000 * gpu.memory_clock_mhz}}
          .dump();
  return Descriptor(Kind::kDevice)
      .set(kDeviceJson, std::vector(text.c_str(), text.c_str() + text.size() + 1))
      .finish();
}

Descriptor channels_last(const std::vector<int64_t>& sizes, bool half, int64_t identifier) {
  std::vector<int64_t> strides(sizes.size(), 1);
  int64_t stride = sizes[1];
  for (size_t axis = sizes.size() - 1; axis > 1; --axis)
    strides[axis] = std::exchange(stride, stride * sizes[axis]);
  strides[0] = stride;
  return Descriptor(Kind::kTensor)
      .set(kElementType, half ? kFp16 : kFp32)
      .set(kSizes, sizes)
      .set(kStrides, strides)
      .set(kIdentifier, identifier)
      .set(kAlignment, int64_t{32})
      .finish();
}

Descriptor graph_of(const cuda::ConvolutionSizes& sizes, bool half) {
  const Descriptor settings = Descriptor(Kind::kConvolution)
                                  .set(kSumType, kFp32)
                                  .set(kMode, kCrossCorrelation)
                                  .set(kAxes, int64_t{std::ssize(sizes.stride)})
                                  .set(kStride, sizes.stride)
                                  .set(kPaddingBefore, sizes.padding)
                                  .set(kPaddingAfter, sizes.padding)
                                  .set(kDilation, std::vector<int64_t>(sizes.stride.size(), 1))
                                  .finish();
  const Descriptor operation = Descriptor(Kind::kOperation)
                                   .set(kInput, channels_last(sizes.input, half, 'x'))
                                   .set(kWeight, channels_last(sizes.weight, half, 'w'))
                                   .set(kOutput, channels_last(sizes.output, half, 'y'))
                                   .set(kSettings, settings)
                                   .set(kAlpha, 1.0F)
                                   .set(kBeta, 0.0F)
                                   .finish();
  return Descriptor(Kind::kGraph).set(kOperations, operation).finish();
}

}  // namespace

std::optional<ConvolutionPlan> plan_convolution(const cuda::ConvolutionSizes& sizes, bool half,
                                                const DescribedGpu& gpu) {
  const Descriptor device = describe(gpu);
  const Descriptor graph = graph_of(sizes, half);
  for (const int mode : {kInstantSearch, kFallbackSearch}) {
    const Descriptor search = Descriptor(Kind::kHeuristics)
                                  .set(kSearchGraph, graph)
                                  .set(kSearchMode, mode)
                                  .set(kSearchDevice, device)
                                  .finish();
    for (const Descriptor& configuration : search.get(kSearchResults, Kind::kConfiguration, 128)) {
      const std::vector<int> notes = configuration.get(kEngineOfConfiguration, Kind::kEngine, 1)
                                         .at(0)
                                         .get(kNotes, std::vector<int>(16));
      const auto has = [&](int note) { return std::ranges::count(notes, note) > 0; };
      if (has(kNotDeterministic) || has(kNarrowsInputs) || (!half && has(kTensorCores))) continue;
      const Descriptor plan =
          Descriptor(Kind::kPlan).set(kPlanConfiguration, configuration).set(kPlanDevice, device);
      if (plan.try_to_finish())
        return {{has(kTensorCores), plan.get(kPlanWorkspace, std::vector<int64_t>(1)).at(0)}};
    }
  }
  return {};
}

std::string cudnn_library() {
  Dl_info place{};
  dladdr(reinterpret_cast<void*>(&cudnnBackendFinalize), &place);
  return place.dli_fname;
}

}  // namespace tileseg
