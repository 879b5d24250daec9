// Segments folders of scans into folders of results, with nnU-Net's names for both.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tileseg/batch_options.h"
#include "tileseg/blocks.h"
#include "tileseg/model_set.h"
#include "tileseg/uncertainty.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// Returns the cases of a folder or a manifest, in order of their names and without outputs. Throws
/// InputError, even if only one case's files are unclear.
std::vector<ListedCase> list_cases(const ModelFolder& model, const std::filesystem::path& input);

/// The time that one case spent in each step. Waiting for other cases does not count.
struct StepSeconds {
  double read = 0;
  double prepare = 0;
  double predict = 0;  ///< This step includes RunReport::network_seconds.
  double write = 0;    ///< This step includes averaging the models and postprocessing.
};

/// What became of one case.
struct CaseResult {
  /// kStopped means that the batch was stopped before the case was finished. Nothing was written
  /// for such a case. kPartial means that this part has done its share of one volume's blocks, and
  /// another part will write the result.
  enum class Status : uint8_t { kWritten, kSkipped, kFailed, kStopped, kPartial };
  std::string name;
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output;
  Status status = Status::kFailed;
  std::string error;
  std::vector<std::string> warnings;
  Shape scan_shape{};
  Shape resampled_shape{};  ///< The grid that the last model saw.
  RunReport report;         ///< How the run went, over all models together.
  std::vector<Device> devices;
  std::string backend;
  double seconds = 0;  ///< The sum of `step_seconds`.
  StepSeconds step_seconds;
  /// The most host memory that the whole process held while the case was in flight.
  int64_t peak_bytes = 0;
  std::optional<Uncertainty> uncertainty;
  /// The scan's orientation as stored, such as "LPS". Empty if the scan has none.
  std::string orientation;
  /// The orientation that the models saw. Empty if they saw the scan as stored.
  std::string turned_to;
  /// The images in the case's DICOM folders that are no part of the scan.
  std::vector<std::filesystem::path> passed_over;
  /// The channels that were resampled to the grid of the first, counted from 0.
  std::vector<int64_t> resampled_channels;
  std::optional<BlockCounts> blocks;  ///< It is set if the case ran in blocks.
};

/// Returns the cases that have an uncertainty, with the highest entropy first.
std::vector<const CaseResult*> review_order(const std::vector<CaseResult>& results);

/// Upper bounds for one case, from its header. A scan of which nothing is cropped reaches them.
struct CasePlan {
  std::string name;
  bool skipped = false;
  std::string error;  ///< Why the case cannot run. Empty if it can.
  int64_t tiles = 0;
  int64_t passes = 0;
  /// The most host memory that the whole process holds while this case runs alone.
  int64_t peak_bytes = 0;
  /// The orientation that the models will see. Empty if they see the scan as stored.
  std::string turned_to;
  /// What a user should be told. The first case that is turned says so for all.
  std::vector<std::string> warnings;
  std::optional<Shape> block;  ///< The shape of the blocks, if the case runs in blocks.
};

struct BatchPlan {
  std::vector<CasePlan> cases;
  int64_t cases_at_once = 1;
  int64_t peak_bytes = 0;
  int64_t memory_limit = 0;
  /// The entries of the input folder that belong to no case.
  std::vector<std::filesystem::path> passed_over;
  /// How the input was understood, such as which column of a manifest names the cases, and
  /// whether cases run in blocks.
  std::vector<std::string> notices;
};

/// Returns what predict_batch would do with models that have not run yet. It reads only headers,
/// and writes nothing.
BatchPlan plan_batch(const ModelSet& models, const BatchOptions& options);

/// Any of these may be empty. Calls come from several threads, but one at a time.
struct BatchCallbacks {
  std::function<void(int64_t cases)> on_start;
  /// Is called for every tile. With several models, `tiles` falls if a later one's scan is cropped.
  std::function<void(const std::string& name, int64_t tiles_done, int64_t tiles)> on_progress;
  /// Is called as each case ends, in any order. A stopped case is not reported.
  std::function<void(const CaseResult&)> on_result;
  /// Is asked before every step of a case, and before every pass through the network.
  std::function<bool()> should_stop;
  /// Is called with BatchPlan::passed_over, before on_start.
  std::function<void(const std::vector<std::filesystem::path>&)> on_passed_over;
  /// Is called with each of BatchPlan::notices, before on_start.
  std::function<void(const std::string&)> on_notice;
};

/// Runs a batch, and returns every case in order of their names. A case that fails does not stop
/// the others. Whatever rules out the whole batch is thrown before the network runs, as
/// OptionError, ModelError, InputError or OutputError. After that, only a report that cannot be
/// written throws.
std::vector<CaseResult> predict_batch(ModelSet& models, const BatchOptions& options,
                                      const BatchCallbacks& callbacks = {});

#pragma GCC visibility pop
}  // namespace tileseg
