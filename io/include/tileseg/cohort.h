// A batch that a cluster's scheduler runs in parts, into one folder.
#pragma once

#include "tileseg/batch.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// Returns `options` for this task of a Slurm job array. The task takes its part from Slurm's
/// variables, and skips what an earlier attempt finished. Unless `options` names a report, it
/// reports to `reports/` among the results, or to `mask_reports/` beside one volume's mask. Throws
/// OptionError outside an array, or if the array's indices are not evenly spaced.
BatchOptions as_slurm_task(BatchOptions options);

struct StatusOptions {
  std::filesystem::path results;  ///< The folder that the parts write to.
  /// The report files, or folders of them. By default they are in `reports/` among the results.
  std::vector<std::filesystem::path> reports;
  /// The cohort's folder or manifest. By default, the cohort is what the runs recorded.
  std::filesystem::path input;
  /// The file that gets the failed and missing cases as a manifest. It may be empty.
  std::filesystem::path manifest;
  /// The JSON file that gets each case's state and latest report entry. It may be empty.
  std::filesystem::path merged_report;
  /// Whether to replace `manifest` and `merged_report` even if they are not as a call wrote them.
  bool overwrite = false;
};

struct CaseStatus {
  /// kMissing means that the case has no mask or an outdated one, and no report says it failed.
  enum class State : uint8_t { kDone, kFailed, kMissing };
  std::string name;
  /// The absolute paths of the case's channels. Empty if it is unclear which files those are.
  std::vector<std::filesystem::path> inputs;
  State state = State::kMissing;
  std::string error;
};

struct CohortStatus {
  std::vector<CaseStatus> cases;  ///< The cases, in order of their names.
  int64_t reports = 0;            ///< The number of reports that were read.
  std::vector<std::string> warnings;
};

/// Finds which cases are done, failed or missing. It is safe to call while tasks still run. Throws
/// InputError, OptionError or OutputError.
CohortStatus cohort_status(const StatusOptions& options);

#pragma GCC visibility pop
}  // namespace tileseg
