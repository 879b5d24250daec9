// One scan in memory on its way through a task, for Session::run.
#pragma once

#include "task/replica_pool.h"
#include "task/task_memory.h"
#include "tileseg/session.h"

namespace tileseg {

/// Returns `folder`, or the system's temporary folder if that is empty. Throws OutputError.
std::filesystem::path given_or_temporary(const std::filesystem::path& folder);

class ScanRun {
 public:
  /// `models` and `request` must outlive the run. Throws InputError for an impossible shape or
  /// spacing, and OptionError for a target of the wrong size.
  ScanRun(ModelSet& models, Image scan, const ScanRequest& request);
  ScanRun(const ScanRun&) = delete;
  ScanRun& operator=(const ScanRun&) = delete;

  /// The most host memory that the run takes, beside the scan and the models' working memory.
  int64_t peak_bytes() const;

  /// Makes run() throw InputError if the scan does not fit between `used` and `limit` bytes. With
  /// one stage or a task file, that is decided once the scan has been cropped.
  void confine(int64_t used, int64_t limit);

  ScanResult run(ReplicaPool& replicas, const std::filesystem::path& scratch_folder);

 private:
  /// What the run allocates for ScanResult::probabilities. A target is the caller's own memory.
  int64_t probability_bytes() const;
  Buffer<float> mean_probabilities(Consensus& consensus) const;
  void stop_if_asked() const;

  ModelSet& models_;
  Image scan_;  ///< run() hands its voxels on.
  const ScanRequest& request_;
  bool is_ensemble_;
  int64_t voxels_;
  int64_t probability_count_;  ///< It is 0 unless probabilities are asked for.
  TaskNeeds needs_;
  TaskMemory memory_;
  TaskBounds bounds_;
  std::function<void(const PreparedScan&)> on_prepared_;
  std::function<void(int64_t)> before_step_;
};

}  // namespace tileseg
