// A batch that a cluster's scheduler runs in parts, into one folder.
#pragma once

#include "tileseg/batch.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// The options for this task of a Slurm job array, from its variables: its part, skipping what an
/// earlier attempt finished and, unless they name one, a report in `reports/` among the results.
/// Throws OptionError outside an array, or if its indices are not evenly spaced.
BatchOptions as_slurm_task(BatchOptions options);

struct StatusOptions {
  std::filesystem::path results;  ///< The output folder.
  /// Report files, or folders of them. If empty, `reports/` among the results.
  std::vector<std::filesystem::path> reports;
  /// The cohort's folder or manifest. If empty, the inputs and cases that the runs recorded.
  std::filesystem::path input;
  /// If not empty, gets the failed and missing cases as a manifest.
  std::filesystem::path manifest;
  /// If not empty, gets each case's state and its latest record from the reports, as JSON.
  std::filesystem::path merged_report;
  /// Replace those two files even if they are not as an earlier call wrote them.
  bool overwrite = false;
};

struct CaseStatus {
  /// kMissing: it has no mask or an outdated one, and no report says that it failed.
  enum class State : uint8_t { kDone, kFailed, kMissing };
  std::string name;
  /// Absolute. Empty if it is unclear which files are its channels.
  std::vector<std::filesystem::path> inputs;
  State state = State::kMissing;
  std::string error;
};

struct CohortStatus {
  std::vector<CaseStatus> cases;  ///< In order of their names.
  int64_t reports = 0;
  std::vector<std::string> warnings;
};

/// Safe while tasks still run. Throws InputError, OptionError or OutputError.
CohortStatus cohort_status(const StatusOptions& options);

#pragma GCC visibility pop
}  // namespace tileseg
