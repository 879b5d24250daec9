#include "tileseg/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <thread>

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// The positive number at a position in a file; 0 for "max", -1 or a missing file.
double number_in(const fs::path& file, int position = 0) {
  std::ifstream stream(file);
  double value = 0;
  for (int i = 0; i <= position; ++i) stream >> value;
  return stream ? std::max(value, 0.0) : 0;
}

void apply_limits(const fs::path& group, Resources& resources) {
  for (const double bytes :
       {number_in(group / "memory.max"), number_in(group / "memory.limit_in_bytes")}) {
    if (bytes > 0 && bytes < static_cast<double>(resources.memory_bytes)) {
      resources.memory_bytes = static_cast<int64_t>(bytes);
    }
  }
  for (const auto& [quota, period] :
       {std::pair{number_in(group / "cpu.max"), number_in(group / "cpu.max", 1)},
        std::pair{number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us")}}) {
    if (quota > 0 && quota < period * resources.cores) {
      resources.cores = static_cast<int>(std::ceil(quota / period));
    }
  }
}

}  // namespace

Resources available_resources(const fs::path& root) {
  cpu_set_t allowed;
  Resources resources{sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                          ? CPU_COUNT(&allowed)
                          : std::max(1, static_cast<int>(std::thread::hardware_concurrency())),
                      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE)};
  // Each line is "number:controllers:/path". The groups above one limit it too, and in a
  // container the topmost is the container's own.
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    // Joined controllers, such as cpuacct,cpu, can be reached under each name.
    const bool has_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
    fs::path group = root / "sys/fs/cgroup" / (has_cpu ? "cpu" : controllers);
    apply_limits(group, resources);
    for (const fs::path& step : fs::path(path).relative_path())
      apply_limits(group /= step, resources);
  }
  return resources;
}

std::string gigabytes(int64_t bytes) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(2) << std::ceil(static_cast<double>(bytes) / 1e7) / 100
       << " GB";
  return text.str();
}

}  // namespace tileseg
