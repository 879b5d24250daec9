// What this process may use of the machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tileseg {
#pragma GCC visibility push(default)

struct Resources {
  int cores = 1;  ///< Within its CPU affinity and its cgroups' quotas.
  /// What it can have resident within the machine's memory, its cgroups' limits, its Slurm job's
  /// memory on this node, and `ulimit -v` and `-d`.
  int64_t memory_bytes = 0;
};

/// Reads cgroups of version 1 and 2 from `root`/proc and `root`/sys/fs/cgroup.
Resources available_resources(const std::filesystem::path& root = "/");

/// Such as "1.25 GB", rounded up.
std::string gigabytes(int64_t bytes);

#pragma GCC visibility pop
}  // namespace tileseg
