// A parallel loop for work between the network's passes.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>

namespace tileseg {

/// Calls `work` with each index below `count`, on up to thread_count() threads, and no more than
/// `most_threads`.
void in_parallel(int64_t count, const std::function<void(int64_t)>& work,
                 int most_threads = std::numeric_limits<int>::max());

}  // namespace tileseg
