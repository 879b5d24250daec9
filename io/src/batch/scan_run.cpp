#include "batch/scan_run.h"

#include "task/task_run.h"

namespace tileseg {
namespace {

TaskNeeds needs_of(const Task& task, const ScanRequest& request) {
  if (task.definition() != nullptr && request.probabilities)
    throw OptionError("a task file's steps work on labels, so it gives no `probabilities`");
  TaskNeeds needs;
  needs.consensus.members = task.member_count();
  if (!task.postprocessing(request.postprocessing).empty()) needs.add_postprocessing();
  return needs;
}

template <class T>
void require_size(std::span<T> target, int64_t size, const std::string& name) {
  if (target.empty() || std::ssize(target) == size) return;
  throw OptionError("the target for the " + name + " has room for " +
                    std::to_string(target.size()) + " values, but the result has " +
                    std::to_string(size));
}

/// Returns `values`, or `target` with a copy of them if that is not empty.
template <class T>
Buffer<T> delivered(const Buffer<T>& values, std::span<T> target) {
  if (target.empty() || values.data() == target.data()) return values;
  std::ranges::copy(values, target.begin());
  return Buffer<T>(target);
}

}  // namespace

std::filesystem::path given_or_temporary(const std::filesystem::path& folder) {
  std::error_code absent;
  std::filesystem::path chosen =
      folder.empty() ? std::filesystem::temp_directory_path(absent) : folder;
  if (absent) throw OutputError("the temporary folder (TMPDIR) is unusable: " + absent.message());
  return chosen;
}

ScanRun::ScanRun(ModelSet& models, Image scan, const ScanRequest& request)
    : models_(models),
      scan_(std::move(scan)),
      request_(request),
      is_ensemble_(models.member_count() > 1),
      voxels_(value_count(scan_.shape, 1)),
      probability_count_(request.probabilities
                             ? value_count(scan_.shape, models.task().dataset().output_channels())
                             : 0),
      needs_(needs_of(models.task(), request)),
      memory_(models, needs_, /*turns_scans=*/false),
      bounds_(memory_.bounds(scan_.shape, scan_.spacing)) {
  require_size(request.labels_target, voxels_, "labels");
  require_size(request.probabilities_target, probability_count_, "probabilities");
}

int64_t ScanRun::probability_bytes() const {
  const Predictor& last = models_.predictor(0, models_.stages().size() - 1);
  const bool runs_on_libtorch = last.options().device.type != Device::Type::kCpu ||
                                last.options().backend == Backend::kAten ||
                                !last.model().modules().empty() ||
                                available_instruction_sets().empty();
  const bool is_cloned = runs_on_libtorch && !is_ensemble_ && request_.probabilities_target.empty();
  return probability_count_ * int64_t{sizeof(float)} * (is_cloned ? 2 : 1);
}

int64_t ScanRun::peak_bytes() const {
  return std::max(bounds_.preparing_bytes, bounds_.predicting_bytes + probability_bytes());
}

void ScanRun::confine(int64_t used, int64_t limit) {
  const int64_t certain =
      must_fit_uncropped(models_.task()) ? peak_bytes() : bounds_.preparing_bytes;
  if (used + certain > limit) throw over_the_limit(used + peak_bytes(), limit);
  on_prepared_ = [this, used, limit](const PreparedScan& prepared) {
    const int64_t needed = used + memory_.predicting_bytes(prepared, voxels_) + probability_bytes();
    if (needed > limit) throw over_the_limit(needed, limit);
  };
  before_step_ = [this, used, limit](int64_t bytes) {
    const int64_t needed = used + std::max(bytes, memory_.finishing_bytes(voxels_));
    if (needed > limit) throw over_the_limit(needed, limit);
  };
}

void ScanRun::stop_if_asked() const {
  if (request_.should_stop && request_.should_stop()) throw Cancelled();
}

Buffer<float> ScanRun::mean_probabilities(Consensus& consensus) const {
  if (!is_ensemble_ || !request_.probabilities) return consensus.lone_probabilities();
  Buffer<float> means(probability_count_);
  for (int64_t first = 0; first < probability_count_; first += voxels_) {
    stop_if_asked();
    consensus.average_next_class(std::span(&means[first], voxels_));
  }
  return means;
}

ScanResult ScanRun::run(ReplicaPool& replicas, const std::filesystem::path& scratch_folder) {
  stop_if_asked();
  Request request{.on_progress = request_.on_progress, .should_stop = request_.should_stop};
  if (!is_ensemble_) {
    // One member's result is the task's, so its one copy goes straight to the caller's memory.
    request.probabilities = request_.probabilities;
    request.labels_target = request_.labels_target;
    request.probabilities_target = request_.probabilities_target;
  }
  const std::filesystem::path scratch =
      is_ensemble_ ? given_or_temporary(scratch_folder) : scratch_folder;

  TaskRun task(models_, needs_,
               {std::exchange(scan_, {}), request_.previous_stage, scratch, request, on_prepared_,
                before_step_, request_.on_volume});
  task.prepare_ahead();
  Consensus& consensus = task.predict(replicas, /*split=*/false);
  const Buffer<float> probabilities = mean_probabilities(consensus);
  consensus.finish([this] { stop_if_asked(); });
  LabelMap labels = consensus.labels();
  models_.task().postprocessing(request_.postprocessing).apply(labels);
  std::vector<std::string> warnings = task.outcome().scan_warnings;
  std::ranges::copy(task.outcome().warnings, std::back_inserter(warnings));
  return {{labels.shape, delivered(labels.voxels, request_.labels_target)},
          delivered(probabilities, request_.probabilities_target),
          task.outcome().report,
          warnings};
}

}  // namespace tileseg
