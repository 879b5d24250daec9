// Decides, from shapes and budgets alone, where logits are summed.
#pragma once

#include <cstdint>

#include "tileseg/options.h"

namespace tileseg {

/// Device memory that one case needs beyond what the executor keeps, in bytes.
struct MemoryNeeds {
  int64_t tile = 0;      ///< To run a tile, under every policy.
  int64_t sums = 0;      ///< To sum and finish on the device as well;
  int64_t transfer = 0;  ///< or else to send tiles' sums to the host.

  constexpr int64_t under(MemoryPolicy policy) const {
    return tile + (policy == MemoryPolicy::kDevice ? sums : transfer);
  }
};

/// Device memory that a run could take now, in bytes.
struct DeviceRoom {
  int64_t free = INT64_MAX;     ///< Others may take some of it meanwhile. At most `allowed`.
  int64_t allowed = INT64_MAX;  ///< What the caller's limit leaves.
};

/// kDevice or kHost. `auto` keeps a fifth of the free memory for fragmentation and for the
/// convolution library's workspace.
constexpr MemoryPolicy place_sums(MemoryPolicy policy, const MemoryNeeds& needs,
                                  int64_t free_bytes) {
  if (policy != MemoryPolicy::kAuto) return policy;
  const bool fits = needs.under(MemoryPolicy::kDevice) <= free_bytes - free_bytes / 5;
  return fits || needs.sums <= needs.transfer ? MemoryPolicy::kDevice : MemoryPolicy::kHost;
}

}  // namespace tileseg
