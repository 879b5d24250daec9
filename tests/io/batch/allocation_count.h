// Counts the bytes that this process really allocates, on all threads and in every library.
#pragma once

#include <cstdint>
#include <functional>

namespace tileseg {

/// The most that was allocated at once during `work`, beyond what was at its start.
int64_t peak_allocation_of(const std::function<void()>& work);

}  // namespace tileseg
