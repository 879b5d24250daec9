// How long each value of a network is needed.
#pragma once

#include <vector>

#include "tileseg/network.h"

namespace tileseg {

/// For each value, the index of the last layer that reads it; 0 if none does.
inline std::vector<size_t> last_readers(const Network& network) {
  std::vector<size_t> last(network.layers.size() + 1);
  for (size_t i = 0; i < network.layers.size(); ++i) {
    for (const ValueId input : network.layers[i].inputs) last[input] = i;
  }
  return last;
}

}  // namespace tileseg
