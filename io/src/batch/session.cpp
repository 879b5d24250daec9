#include "tileseg/session.h"

#include <list>

#include "batch/block_run.h"
#include "batch/job_queue.h"
#include "batch/scan_run.h"
#include "batch/turnstile.h"
#include "files/process_memory.h"
#include "tileseg/resources.h"

namespace tileseg {
namespace {

struct LoadedTask {
  explicit LoadedTask(ModelSet set) : models(std::move(set)), replicas(models.replica_count()) {}

  ModelSet models;
  ReplicaPool replicas;
};

SessionOptions checked(SessionOptions options) {
  if (options.memory_limit < 0) throw OptionError("`memory_limit` cannot be negative");
  if (options.queue_length < 1) throw OptionError("`queue_length` must be at least 1");
  if (options.devices.empty()) options.devices = {options.predictor.device};
  for (PredictorOptions placed = options.predictor; const Device& device : options.devices) {
    placed.device = device;
    placed.check();
  }
  return options;
}

/// A scan for each device, and one more that is prepared while the GPUs are busy.
size_t scans_at_once(size_t devices, const Device& first) {
  return devices + (first.type == Device::Type::kCpu ? 0 : 1);
}

/// Makes a batch's callback count as inside the turnstile, on whichever thread it runs.
template <class Result, class... Arguments>
void keep_inside(std::function<Result(Arguments...)>& callback, const Turnstile& turnstile) {
  if (!callback) return;
  callback = [given = callback, &turnstile](Arguments... arguments) {
    const Turnstile::Inside inside(turnstile);
    return given(arguments...);
  };
}

}  // namespace

struct SessionState {
  explicit SessionState(SessionOptions given)
      : options(checked(std::move(given))),
        queue(options.queue_length,
              scans_at_once(options.devices.size(), options.devices.front())) {}

  LoadedTask* find(const Task& task) {
    const std::scoped_lock lock(listing);
    const auto found = std::ranges::find(
        tasks, task.parts_, [](const LoadedTask& each) { return each.models.task().parts_; });
    return found == tasks.end() ? nullptr : &*found;
  }

  /// Frees the tasks of which no copy exists outside the session. The caller has a turn alone.
  void drop_abandoned_tasks() {
    std::list<LoadedTask>
        abandoned;  // A borrowed network's destructor must not run under the lock.
    const std::scoped_lock lock(listing);
    for (auto next = tasks.begin(); next != tasks.end();) {
      const auto each = next++;
      if (each->models.task().parts_.use_count() == 1)
        abandoned.splice(abandoned.end(), tasks, each);
    }
  }

  /// Leaves working memory only to `task`, which may be null. The caller has a turn alone, and so
  /// the list cannot change.
  void make_room_for(const LoadedTask* task) {
    for (LoadedTask& each : tasks) {
      if (&each != task) release_working_memory(each.models);
    }
  }

  LoadedTask& load(const Task& task, const std::function<bool()>& should_stop = {}) {
    if (LoadedTask* known = find(task)) return *known;
    const Turnstile::Turn alone(turnstile, {}, should_stop);
    if (LoadedTask* loaded_meanwhile = find(task)) return *loaded_meanwhile;
    drop_abandoned_tasks();
    make_room_for(nullptr);
    ModelSet models = ModelSet::of(task, options.predictor, options.devices);
    const std::scoped_lock lock(listing);
    return tasks.emplace_back(std::move(models));
  }

  /// Measures the room that the first scan inside leaves, and shares it. A scan that may not fit
  /// stays alone.
  void budget_for(LoadedTask& task, ScanRun& scan, Turnstile::Turn& turn) {
    make_room_for(&task);
    task.replicas.reinstate();  // A device that failed earlier may have recovered.
    const int64_t limit =
        options.memory_limit > 0 ? options.memory_limit : available_resources().memory_bytes;
    const auto used = [to_come = kUnaccountedBytes + working_bytes(task.models)] {
      return resident_bytes() + to_come;
    };
    // Whatever the models and running scans hold already counts twice in this figure. That can only
    // make a scan wait, since working memory is given back before a scan is held to the limit.
    const auto room = [limit, used] { return limit - used(); };
    if (scan.peak_bytes() <= room()) {
      const size_t scans =
          scans_at_once(task.models.replica_count(), task.models.predictor(0, 0).options().device);
      turn.share(static_cast<int64_t>(scans), room);
    } else {
      release_working_memory(task.models);
      scan.confine(used(), limit);
    }
  }

  ScanResult run(const Task& task, Image scan, const ScanRequest& request) {
    LoadedTask& loaded = load(task, request.should_stop);
    ScanRun scan_run(loaded.models, std::move(scan), request);
    Turnstile::Turn turn(turnstile, {&loaded, scan_run.peak_bytes()}, request.should_stop);
    if (turn.is_first()) budget_for(loaded, scan_run, turn);
    return scan_run.run(loaded.replicas, options.scratch_folder);
  }

  BatchOptions within_limit(BatchOptions batch) const {
    if (options.memory_limit == 0 || batch.memory_limit < 0) return batch;
    const int64_t own =
        batch.memory_limit > 0 ? batch.memory_limit : available_resources().memory_bytes;
    if (options.memory_limit < own) batch.memory_limit = options.memory_limit;
    return batch;
  }

  SessionOptions options;
  Turnstile turnstile;
  std::mutex listing;  ///< It guards the list of `tasks`, but not the entries.
  std::list<LoadedTask> tasks;
  JobQueue queue;  ///< It comes last, so that its jobs end while the other members still exist.
};

Session::Session(SessionOptions options)
    : state_(std::make_unique<SessionState>(std::move(options))) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const ModelSet& Session::load(const Task& task) { return state_->load(task).models; }

ScanResult Session::run(const Task& task, Image scan, const ScanRequest& request) {
  return state_->run(task, std::move(scan), request);
}

BlockResult Session::run_blocks(const Task& task, const VolumeSource& source,
                                const VolumeSink& sink, const BlockRequest& request) {
  LoadedTask& loaded = state_->load(task, request.should_stop);
  const Turnstile::Turn alone(state_->turnstile, {}, request.should_stop);
  state_->make_room_for(nullptr);
  loaded.replicas.reinstate();
  return run_in_blocks(loaded.models, loaded.replicas, state_->options, source, sink, request);
}

std::future<ScanResult> Session::submit(Task task, Image scan, ScanRequest request) {
  const auto promise = std::make_shared<std::promise<ScanResult>>();
  std::future<ScanResult> future = promise->get_future();
  auto job = [state = state_.get(), promise, task = std::move(task), scan = std::move(scan),
              request = std::move(request)] {
    try {
      promise->set_value(state->run(task, scan, request));
    } catch (...) {
      promise->set_exception(std::current_exception());
    }
  };
  if (!state_->queue.push(std::move(job), !state_->turnstile.is_calling_thread_inside())) {
    throw OptionError(
        "the session's queue is full, and its own callback cannot wait for room there; raise "
        "`queue_length`");
  }
  return future;
}

std::vector<CaseResult> Session::run_batch(const Task& task, const BatchOptions& options,
                                           const BatchCallbacks& callbacks) {
  LoadedTask& loaded = state_->load(task, callbacks.should_stop);
  const Turnstile::Turn alone(state_->turnstile, {}, callbacks.should_stop);
  state_->make_room_for(nullptr);
  BatchCallbacks marked = callbacks;
  keep_inside(marked.on_progress, state_->turnstile);
  keep_inside(marked.on_result, state_->turnstile);
  keep_inside(marked.should_stop, state_->turnstile);
  return predict_batch(loaded.models, state_->within_limit(options), marked);
}

BatchPlan Session::plan_batch(const Task& task, const BatchOptions& options) {
  const LoadedTask& loaded = state_->load(task);
  const Turnstile::Turn alone(state_->turnstile, {}, {});
  state_->make_room_for(nullptr);
  return tileseg::plan_batch(loaded.models, state_->within_limit(options));
}

}  // namespace tileseg
