#include "tileseg/doctor.h"

#include <torch/version.h>

#include "backends/devices.h"
#include "backends/select.h"
#include "diagnosis/self_check.h"

namespace tileseg {

Diagnosis diagnose() {
  Diagnosis diagnosis{.build = {"LibTorch " TORCH_VERSION, describe_cuda_build()},
                      .devices = describe_devices()};
  const auto check = [&](const PredictorOptions& options) {
    diagnosis.backends.push_back(check_backend(options, make_unchecked_backend));
  };
  check({.backend = Backend::kAten});
  for (const InstructionSet set : available_instruction_sets())
    check({.backend = Backend::kTuned, .instruction_set = set});
  for (const Device& gpu : usable_gpus()) {
    for (const Backend backend : {Backend::kAten, Backend::kTuned}) {
      for (const Precision precision : {Precision::kFp16, Precision::kFp32}) {
        check({.device = gpu, .backend = backend, .precision = precision});
      }
    }
  }
  return diagnosis;
}

}  // namespace tileseg
