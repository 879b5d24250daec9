// What this build can do on this machine, and whether it does it right.
#pragma once

#include <string>
#include <vector>

#include "tileseg/options.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// One backend, compared with ATen on the CPU on small built-in networks.
struct BackendCheck {
  Device device;
  std::string backend;
  double difference = 0;  ///< The largest in any probability.
  double tolerance = 0;
  std::string problem;  ///< Empty if it agrees.
};

struct Diagnosis {
  std::vector<std::string> build;    ///< A line for each part, such as "LibTorch 2.14.0".
  std::vector<std::string> devices;  ///< A line for each device, or for why there is no GPU.
  std::vector<BackendCheck> backends;
};

/// Takes about a second, and a few more for each GPU.
Diagnosis diagnose();

#pragma GCC visibility pop
}  // namespace tileseg
