// Where and how a Predictor computes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tileseg {
#pragma GCC visibility push(default)

struct Device {
  enum class Type : uint8_t { kCpu, kCuda };
  Type type = Type::kCpu;
  int index = 0;
  /// Set by best() when it settles for the CPU. A Predictor on such a device warns of any GPU that
  /// the machine has, and says why it is not used.
  bool in_place_of_gpu = false;

  /// "cpu", "cuda" or "cuda:N". Throws OptionError for anything else.
  static Device parse(std::string_view name);
  /// Such names with commas between them, or "cuda:all", for which no GPU is a ComputeError.
  static std::vector<Device> parse_list(std::string_view names);
  /// The first GPU if this build can use one, else the CPU.
  static Device best();
};

std::string to_string(const Device& device);

/// Makes LibTorch refuse to take the whole process past `bytes` on a GPU, whoever asks. It turns
/// PredictorOptions::device_memory_limit, which rests on estimates, into a hard bound.
void cap_device_memory(const Device& device, int64_t bytes);

/// Of the network's layers. The head and all sums are always fp32.
enum class Precision : uint8_t {
  kAuto,  ///< fp16 on a GPU, fp32 on the CPU.
  kFp16,
  kFp32,
};

enum class Backend : uint8_t {
  kAuto,   ///< The tuned backend where the device has one, else ATen.
  kTuned,  ///< tileseg's own kernels.
  kAten,   ///< Plain LibTorch operators: the reference.
};

/// The vector instructions of the tuned CPU backend.
enum class InstructionSet : uint8_t { kAuto, kAvx512, kAvx2, kPortable };

/// Those that this build and processor can run, best first; none without the tuned backend.
std::vector<InstructionSet> available_instruction_sets();
std::string to_string(InstructionSet instruction_set);

/// How many threads compute on the CPU: LibTorch's intra-op setting.
int thread_count();
/// Changes that setting for the whole process. Best called before a Predictor is made.
void set_thread_count(int count);

/// Where logits are summed and turned into labels. Tiles always run on the chosen device.
enum class MemoryPolicy : uint8_t { kAuto, kDevice, kHost };

struct PredictorOptions {
  Device device;
  Backend backend = Backend::kAuto;
  InstructionSet instruction_set = InstructionSet::kAuto;
  MemoryPolicy memory_policy = MemoryPolicy::kAuto;
  /// The largest step between tiles, as a share of the patch: from 0.01 to 1.
  double step_size = 0.5;
  /// Average over the mirrored copies of each tile that the model allows.
  bool mirror = true;
  Precision precision = Precision::kAuto;
  /// For all that the process holds on a GPU, in bytes; 0 for none.
  int64_t device_memory_limit = 0;
  /// Where tiles overlap, weight their centres more; else all voxels count alike.
  bool gaussian = true;

  /// Throws OptionError, or ComputeError if the device is absent.
  void check() const;
};

#pragma GCC visibility pop
}  // namespace tileseg
