// What a machine has in the way of NVIDIA GPUs, and why this build cannot use one of them.
#pragma once

#include <string>
#include <vector>

namespace tileseg {

/// Versions are as CUDA counts them: 13000 is 13.0.
struct GpuSurvey {
  struct Gpu {
    std::string name;
    int capability = 0;  ///< 75 for sm_75.
    size_t memory_bytes = 0;
  };

  int build_version = 0;    ///< Of this build's CUDA, or 0 without it.
  int driver_version = 0;   ///< The newest CUDA that the driver runs, or 0 without a driver.
  bool has_card = false;    ///< Whether an NVIDIA card is on the PCI bus, with or without a driver.
  bool all_hidden = false;  ///< Whether the user has hidden every GPU with CUDA_VISIBLE_DEVICES.
  std::string error;        ///< CUDA's reason, if it could not list the GPUs.
  std::vector<Gpu> gpus;
};

/// Says what was found, why it cannot be used, and what to install. Empty if the GPU can be used.
std::string why_unusable(const GpuSurvey& survey, int index);

/// For a run that takes the CPU for want of a usable GPU. There is nothing to say on a machine
/// without a sign of one.
std::vector<std::string> unused_gpu_warnings(const GpuSurvey& survey);

}  // namespace tileseg
