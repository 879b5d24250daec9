// The host memory that this process holds, in bytes.
#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

namespace tileseg {

inline int64_t resident_bytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGE_SIZE);
}

/// The peak since it was made. The kernel keeps only the highest of all time, so a lower one is
/// the highest of the samples.
class PeakMemory {
 public:
  int64_t sample() {
    const int64_t highest = highest_ever();
    return peak_ = std::max({peak_, resident_bytes(), highest > highest_before_ ? highest : 0});
  }

 private:
  static int64_t highest_ever() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
  }

  int64_t highest_before_ = highest_ever();
  int64_t peak_ = 0;
};

}  // namespace tileseg
