// Runs tasks for a program that loads its models once and then segments many scans.
//
//   tileseg::Session session;
//   const tileseg::Task task = tileseg::load_task({"MODEL_2D", "MODEL_3D"});
//   const tileseg::LabelMap labels = session.run(task, scan).labels;
#pragma once

#include <future>
#include <optional>

#include "tileseg/batch.h"
#include "tileseg/postprocessing.h"

namespace tileseg {

struct SessionState;

#pragma GCC visibility push(default)

struct SessionOptions {
  PredictorOptions predictor;
  /// The devices, of which each gets a replica of every task. If this is empty, predictor.device is
  /// the only one.
  std::vector<Device> devices;
  /// The most memory that the whole process may hold, in bytes. With 0, available_resources() gives
  /// the limit.
  int64_t memory_limit = 0;
  /// How many submitted scans may wait for their turn. At least 1.
  int queue_length = 4;
  /// The folder where an ensemble's probabilities wait, in files without names, until they are
  /// averaged. The nonzero mask of a scan in blocks waits there too. If this is empty, it is the
  /// system's temporary folder. A batch uses its output folder.
  std::filesystem::path scratch_folder;
};

/// What to do with one scan in memory. The callbacks run on the thread that runs the scan.
struct ScanRequest {
  /// The labels of the previous stage on the scan's grid, for a cascade that the task does not
  /// feed.
  std::optional<LabelMap> previous_stage;
  /// The steps that are applied to the labels. By default they are those that nnU-Net chose
  /// for the task, if any.
  Postprocessing postprocessing{std::vector<KeepLargestStep>()};
  /// Whether to fill ScanResult::probabilities, which takes classes x voxels x 4 bytes.
  bool probabilities = false;
  /// Is called for every tile of every stage. `tiles` falls if a later stage's scan is cropped.
  std::function<void(int64_t tiles_done, int64_t tiles)> on_progress;
  /// Is asked while the scan waits for its turn, and before every pass through the network. If it
  /// returns true, the run throws Cancelled.
  std::function<bool()> should_stop;
  /// The caller's own memory for the labels, under the rules of Request::labels_target.
  std::span<uint16_t> labels_target;
  /// The caller's own memory for the probabilities, under the same rules.
  std::span<float> probabilities_target;
  /// Is called with each volume to which a task file's step gives an `output` name. The volume may
  /// be kept, but must not be changed.
  std::function<void(const std::string& name, const TaskVolume& volume)> on_volume;
};

struct ScanResult {
  LabelMap labels;
  /// The members' mean probabilities as (class, z, y, x), if they were asked for. Postprocessing
  /// does not change them.
  Buffer<float> probabilities;
  RunReport report;  ///< How the run went, over all stages together.
  /// What a user should be told about this run, such as a fallback or a device that failed.
  std::vector<std::string> warnings;
};

/// How to walk a scan that is read and written box by box. The callbacks run on the calling thread.
struct BlockRequest {
  /// The longest side of a block, in voxels. With 0, blocks are as large as the memory limit
  /// allows.
  int block_size = 0;
  /// So many calls may share a scan, and each then writes other chunks. `part` counts from 0.
  int parts = 1;
  int part = 0;
  std::function<void(int64_t tiles_done, int64_t tiles)> on_progress;
  /// Is asked as ScanRequest::should_stop is, and between the reads of the first pass.
  std::function<bool()> should_stop;
};

struct BlockResult {
  BlockCounts blocks;
  RunReport report;
  std::vector<std::string> warnings;
};

/// Owns the devices, the models on them and the memory budget. Any thread may call any member.
///
/// Calls take turns in the order of their arrival, and a submitted scan arrives when it leaves the
/// queue. Scans of one task run side by side, one on each
/// device, as far as the memory limit allows. A batch, or a scan of another task, waits until they
/// are done. A call from within one of the session's own callbacks would wait for itself, so it
/// throws OptionError. Only submit() may be called there, and its future must not be awaited there.
class Session {
 public:
  /// Throws OptionError, or ComputeError if a device is absent.
  explicit Session(SessionOptions options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  /// Finishes the submitted scans first. Their `should_stop` can cut that short.
  ~Session();

  /// Puts the task's models on the devices, unless they are there. The other members call this
  /// themselves. The returned models stay valid for as long as a copy of `task` exists. After that,
  /// they are freed when the next task is loaded.
  const ModelSet& load(const Task& task);

  /// Segments a scan on the calling thread. Its axes must lie as in the models' training files,
  /// or be RAS for a task file with an orientation. Throws InputError if the scan does not fit the
  /// task or the memory limit, and otherwise what Predictor::predict throws. A scan that is moved
  /// in is freed once no step needs it.
  ScanResult run(const Task& task, Image scan, const ScanRequest& request = {});

  /// Segments a scan in blocks on the calling thread, which also makes all calls to the source and
  /// the sink. The labels are those of run(), up to rounding at ties. The scan is read once before
  /// the first block. Throws OptionError for a wrong request or a task with postprocessing. Throws
  /// InputError if the task cannot run by blocks, or not even one of the sink's chunks fits into
  /// memory. It also throws whatever the source or the sink throws.
  BlockResult run_blocks(const Task& task, const VolumeSource& source, const VolumeSink& sink,
                         const BlockRequest& request = {});

  /// Queues a call of run() for one of the session's threads, and blocks while the queue is full.
  /// Memory that `scan` or `request` only borrows must stay unchanged until the future is ready.
  std::future<ScanResult> submit(Task task, Image scan, ScanRequest request = {});

  /// Does as the function predict_batch does, within the lower of the two memory limits. Throws
  /// Cancelled if it is stopped while it still waits for its turn.
  std::vector<CaseResult> run_batch(const Task& task, const BatchOptions& options,
                                    const BatchCallbacks& callbacks = {});
  /// Returns what run_batch would do. It reads only headers, and writes nothing.
  BatchPlan plan_batch(const Task& task, const BatchOptions& options);

 private:
  std::unique_ptr<SessionState> state_;
};

#pragma GCC visibility pop
}  // namespace tileseg
