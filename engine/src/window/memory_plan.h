// Decides, from shapes and budgets alone, where logits are summed.
#pragma once

#include <cstdint>

#include "tileseg/options.h"

namespace tileseg {

/// Device memory that one case needs beyond the resident weights, in bytes.
struct MemoryNeeds {
  int64_t tile = 0;  ///< To run a tile, under every policy.
  int64_t sums = 0;  ///< To sum and finish on the device as well.
};

/// kDevice or kHost. `auto` keeps a fifth of the free memory for fragmentation and for the
/// convolution library's workspace.
constexpr MemoryPolicy place_sums(MemoryPolicy policy, const MemoryNeeds& needs,
                                  int64_t free_bytes) {
  if (policy != MemoryPolicy::kAuto) return policy;
  return needs.tile + needs.sums <= free_bytes - free_bytes / 5 ? MemoryPolicy::kDevice
                                                                : MemoryPolicy::kHost;
}

}  // namespace tileseg
