// The engine's own way into its public classes.
#pragma once

#include <atomic>

#include "window/sliding_window.h"

namespace tileseg {

struct PredictorState {
  SlidingWindow window;
  std::atomic<bool> busy = false;
};

struct EngineAccess {
  static PredictorState& state(const Predictor& predictor) { return *predictor.state_; }
  static const PreparedVolume& volume(const PreparedScan& scan) { return *scan.volume_; }
  static PreparedScan wrap(PreparedVolume volume) {
    PreparedScan scan;
    scan.volume_ = std::make_shared<PreparedVolume>(std::move(volume));
    return scan;
  }
};

}  // namespace tileseg
