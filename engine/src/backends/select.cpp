#include "backends/select.h"

#include <algorithm>
#include <cmath>

#include "backends/aten/aten_backend.h"
#include "backends/devices.h"
#ifdef TILESEG_WITH_TUNED_CPU
#include "backends/cpu/cpu_backend.h"
#endif

namespace tileseg {

#ifndef TILESEG_WITH_TUNED_CPU
std::vector<InstructionSet> available_instruction_sets() { return {}; }
#endif

std::string to_string(InstructionSet instruction_set) {
  constexpr std::array kNames{"auto", "avx512", "avx2", "portable"};
  return kNames[static_cast<size_t>(instruction_set)];
}

void PredictorOptions::check() const {
  if (std::isnan(step_size) || step_size < 0.01 || step_size > 1) {
    throw OptionError("the step size must be from 0.01 to 1, found " + std::to_string(step_size));
  }
  require_device(device);
  const std::vector<InstructionSet> available = available_instruction_sets();
  if (backend == Backend::kTuned && device.type != Device::Type::kCpu) {
    throw OptionError("there is no tuned backend for " + to_string(device) + "; use aten");
  }
  if (backend == Backend::kTuned && available.empty()) {
    throw OptionError("this build has no tuned backend, which needs Highway and oneDNN; use aten");
  }
  if (instruction_set != InstructionSet::kAuto &&
      std::ranges::count(available, instruction_set) == 0) {
    throw OptionError("this processor or build cannot run " + to_string(instruction_set));
  }
}

BackendParts make_backend(const Model& model, const PredictorOptions& options) {
  options.check();
  const bool on_gpu = options.device.type == Device::Type::kCuda;
  BackendParts parts;
  parts.make_finisher = make_aten_finisher;
  parts.free_device_bytes = [device = options.device] { return free_device_bytes(device); };
  parts.release_cached_memory = [device = options.device] { release_cached_memory(device); };
#ifdef TILESEG_WITH_TUNED_CPU
  if (options.backend != Backend::kAten) {
    // Sums on the host are finished by the tuned kernels even when a GPU runs the tiles.
    parts.make_finisher = [set = options.instruction_set](const ResamplePlan& plan,
                                                          const Pipeline& pipeline,
                                                          at::Device device) {
      return device.is_cpu() ? cpu::make_finisher(plan, pipeline, set)
                             : make_aten_finisher(plan, pipeline, device);
    };
    parts.finishes_by_rows = true;
    if (!on_gpu) parts.executor = cpu::make_executor(model, options.instruction_set);
  }
#endif
  if (!parts.executor) {
    parts.executor = make_aten_executor(model, at::Device(to_string(options.device)),
                                        on_gpu ? at::kHalf : at::kFloat);
  }
  return parts;
}

}  // namespace tileseg
