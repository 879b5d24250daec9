#include "backends/select.h"

#include <algorithm>
#include <cmath>

#include "backends/aten/aten_backend.h"
#include "backends/checked_gpu.h"
#include "backends/cuda/cuda_backend.h"
#include "backends/devices.h"
#include "backends/module/module_backend.h"
#ifdef TILESEG_WITH_TUNED_CPU
#include "backends/cpu/cpu_backend.h"
#endif

namespace tileseg {
namespace {

bool is_gpu(const Device& device) { return device.type == Device::Type::kCuda; }

bool has_tuned_backend(const Device& device) {
  return is_gpu(device) || !available_instruction_sets().empty();
}

bool wants_tuned(const PredictorOptions& options) {
  return options.backend != Backend::kAten && has_tuned_backend(options.device);
}

/// All but the executor.
BackendParts common_parts(const PredictorOptions& options) {
  BackendParts parts;
  parts.make_finisher = make_aten_finisher;
  parts.device_room = [options] {
    return device_room(options.device, options.device_memory_limit);
  };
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
  }
#endif
  return parts;
}

}  // namespace

#ifndef TILESEG_WITH_TUNED_CPU
std::vector<InstructionSet> available_instruction_sets() { return {}; }
#endif

std::string to_string(InstructionSet instruction_set) {
  constexpr std::array kNames{"auto", "avx512", "avx2", "portable"};
  return kNames[static_cast<size_t>(instruction_set)];
}

bool runs_in_half(const PredictorOptions& options) {
  return options.precision == Precision::kAuto ? is_gpu(options.device)
                                               : options.precision == Precision::kFp16;
}

void PredictorOptions::check() const {
  if (std::isnan(step_size) || step_size < 0.01 || step_size > 1) {
    throw OptionError("the step size must be from 0.01 to 1, found " + std::to_string(step_size));
  }
  if (device_memory_limit < 0) throw OptionError("the device's memory limit cannot be negative");
  require_device(device);
  if (precision == Precision::kFp16 && !is_gpu(device))
    throw OptionError("fp16 is for GPUs; the CPU computes in fp32");
  if (backend == Backend::kTuned && !has_tuned_backend(device)) {
    throw OptionError(
        "this build has no tuned CPU backend, which needs Highway and oneDNN; use aten");
  }
  if (instruction_set != InstructionSet::kAuto &&
      std::ranges::count(available_instruction_sets(), instruction_set) == 0) {
    throw OptionError("this processor or build cannot run " + to_string(instruction_set));
  }
}

BackendParts make_queue_backend(const Model& model, const PredictorOptions& options,
                                const std::shared_ptr<cuda::Queue>& queue) {
  BackendParts parts = common_parts(options);
  parts.executor = cuda::make_executor(model, std::ssize(mirrors_of(model, options)),
                                       parts.device_room().free, queue);
  parts.warnings = parts.executor->warnings();
  if (model.output_channels() > cuda::Finish::kMostClasses) return parts;  // ATen finishes them.
  parts.make_finisher = [queue, on_host = parts.make_finisher](
                            const ResamplePlan& plan, const Pipeline& pipeline, at::Device device) {
    return device.is_cpu() ? on_host(plan, pipeline, device)
                           : cuda::make_finisher(plan, pipeline, queue);
  };
  return parts;
}

BackendParts make_unchecked_backend(const Model& model, const PredictorOptions& options) {
  const at::Device device(to_string(options.device));
  if (!model.modules().empty()) {
    BackendParts parts = common_parts(options);
    parts.executor = make_module_executor(model, device);
    return parts;
  }
  const at::ScalarType precision = runs_in_half(options) ? at::kHalf : at::kFloat;
#ifdef TILESEG_WITH_CUDA
  if (wants_tuned(options) && device.is_cuda())
    return make_queue_backend(model, options, cuda::make_cuda_queue(device, precision));
#endif
  BackendParts parts = common_parts(options);
#ifdef TILESEG_WITH_TUNED_CPU
  if (wants_tuned(options) && device.is_cpu())
    parts.executor = cpu::make_executor(model, options.instruction_set);
#endif
  if (!parts.executor) parts.executor = make_aten_executor(model, device, precision);
  return parts;
}

BackendParts make_backend(const Model& model, const PredictorOptions& options) {
  options.check();
  BackendParts parts = is_gpu(options.device) && wants_tuned(options) && model.modules().empty()
                           ? make_checked_gpu_backend(model, options)
                           : make_unchecked_backend(model, options);
  if (options.device.in_place_of_gpu && !is_gpu(options.device))
    parts.warnings = unused_gpu_warnings(gpu_survey());
  if (const int64_t room = parts.device_room().allowed; room < 0) {
    throw DeviceError("the model needs " + std::to_string(-room / 1'000'000 + 1) + " MB more on " +
                      to_string(options.device) + " than the limit allows");
  }
  return parts;
}

}  // namespace tileseg
