// Takes one scan through the stages of a task. Batches and scans in memory both come this way.
#pragma once

#include "scan/scan_planner.h"
#include "task/replica_pool.h"
#include "task/task_needs.h"
#include "tileseg/batch_options.h"
#include "tileseg/model_set.h"
#include "tileseg/scan.h"

namespace tileseg {

struct TaskInput {
  Image scan;
  /// The earlier labels, exactly if the task has a cascade that needs them.
  std::optional<LabelMap> previous_stage;
  std::filesystem::path scratch_folder;
  /// The callbacks in this request see all stages as one run. The probabilities and the targets may
  /// be asked for only if the task has one member.
  Request request;
  /// Is called with the prepared scan of a task of one stage. It may throw to refuse the scan.
  std::function<void(const PreparedScan&)> on_prepared;
  /// Is told the memory that a task file's next step takes beside the scan. It may throw too.
  std::function<void(int64_t bytes)> before_step;
  /// Is called with each volume that a task file names.
  std::function<void(const std::string& name, const TaskVolume& volume)> on_volume;
  /// If this is set, it prepares a block for each stage, and `scan` gives only the block's shape.
  std::function<PreparedScan(size_t stage)> prepare_block;
};

/// How the run has gone so far, also after a failure.
struct TaskOutcome {
  RunReport report;  ///< The sum over all stages.
  std::vector<Device> devices;
  std::string backend;
  Shape resampled_shape{};  ///< The grid that the latest stage saw.
  double prepare_seconds = 0;
  double predict_seconds = 0;
  double write_seconds = 0;                ///< The time for handing finished blocks on.
  std::vector<std::string> warnings;       ///< They are about this run, such as a failed device.
  std::vector<std::string> scan_warnings;  ///< Any run of the scan would give these.

  /// Adds the outcome for another block of the scan.
  void add(const TaskOutcome& block);
};

/// Returns the planner that reads scans for all of the task's models. `task` must outlive it.
ScanPlanner planner_for(const Task& task, const BatchOptions& options);

/// Returns a scan's image as the task takes it. A task file with an orientation measures the
/// spacing along the axes of the scan's affine, in fp32, as TotalSegmentator does.
Image image_for(const Task& task, const Scan& scan);

/// Signs that the scan is not what the task's models were trained on. With `sampled_shape`, `scan`
/// holds only some values of a scan of that shape.
std::vector<std::string> plausibility_warnings(const Task& task, const Image& scan,
                                               std::optional<Shape> sampled_shape = {});

/// The members are called in their order, each on any thread.
class TaskRun {
 public:
  /// `models` and `needs` must outlive the run. Throws InputError if the earlier labels are missing
  /// or not wanted.
  TaskRun(ModelSet& models, const TaskNeeds& needs, TaskInput input);

  /// Prepares the first stage without a device, if that pays. Calling it is optional.
  void prepare_ahead();
  /// Runs every stage on a free replica, and on another if that one fails. With `split`, all
  /// replicas share the tiles, which changes the order of the sums. The scan is then let go.
  Consensus& predict(ReplicaPool& replicas, bool split);

  const TaskOutcome& outcome() const { return outcome_; }
  /// The first stage's crop, along that model's axes.
  const Box& crop() const { return crop_; }

 private:
  const PreparedScan& prepare_first_stage(const Predictor& predictor);
  PreparedScan prepare_stage(size_t replica, size_t stage, const LabelMap* earlier_labels);
  /// Starts afresh, so it can be called again after a device has failed.
  void run_stages(const std::vector<size_t>& replicas);
  void run_members(const std::vector<size_t>& replicas);
  void run_task_file(const std::vector<size_t>& replicas);
  /// `later_tiles` is how many tiles may follow those of this call.
  Prediction run_stage(size_t stage, const std::vector<size_t>& replicas,
                       const PreparedScan& prepared, Request request, int64_t later_tiles);
  int64_t tiles_after(size_t stage) const;
  const LabelMap* given_labels(size_t stage) const;

  ModelSet& models_;
  const TaskNeeds& needs_;
  TaskInput input_;
  TaskOutcome outcome_;
  Box crop_;
  std::optional<PreparedScan> first_stage_;
  std::unique_ptr<Consensus> consensus_;
};

}  // namespace tileseg
