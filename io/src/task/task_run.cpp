#include "task/task_run.h"

#include "files/stopwatch.h"
#include "scan/plausibility.h"
#include "scan/scan_geometry.h"
#include "task/add_warnings.h"
#include "task/steps/definition.h"
#include "task/steps/step_run.h"
#include "task/task_memory.h"

namespace tileseg {
namespace {

void add_report(RunReport& sum, const RunReport& stage) {
  if (sum.tiles == 0 || stage.sums == MemoryPolicy::kHost) sum.sums = stage.sums;
  sum.tiles += stage.tiles;
  sum.passes += stage.passes;
  sum.fell_back_to_host = sum.fell_back_to_host || stage.fell_back_to_host;
  sum.network_seconds += stage.network_seconds;
}

}  // namespace

void TaskOutcome::add(const TaskOutcome& block) {
  add_report(report, block.report);
  devices = block.devices;
  backend = block.backend;
  prepare_seconds += block.prepare_seconds;
  predict_seconds += block.predict_seconds;
  add_warnings(warnings, block.warnings);
}

ScanPlanner planner_for(const Task& task, const BatchOptions& options) {
  std::vector<const ModelFolder*> folders;
  folders.reserve(task.stages().size());
  // A task file decides how scans are read for all of its models.
  for (const Task::Stage& stage : task.stages())
    folders.push_back(task.definition() != nullptr ? &task.first_member() : &stage.folder);
  return {folders, options.reorient, options.any_modality, options.resample_channels};
}

Image image_for(const Task& task, const Scan& scan) {
  Image image = scan.image;
  if (task.definition() == nullptr || task.definition()->orientation.empty()) return image;
  const Frame frame = scan.geometry->reoriented_frame();
  for (int axis = 0; axis < frame.dimensions; ++axis)
    image.spacing[2 - axis] = static_cast<float>(frame.spacing[axis]);
  return image;
}

std::vector<std::string> plausibility_warnings(const Task& task, const Image& scan,
                                               std::optional<Shape> sampled_shape) {
  Pipeline pipeline = task.first_member().model.pipeline();
  // A task file's quick model may be far coarser than any scan that it is meant for.
  constexpr double kCoarsestUsualMm = 1.5;
  if (const TaskDefinition* steps = task.definition();
      steps != nullptr && (steps->info.modality == "CT" || steps->info.modality == "MR")) {
    for (double& size : pipeline.spacing) size = std::min(size, kCoarsestUsualMm);
  }
  return plausibility_warnings(pipeline, scan, sampled_shape);
}

TaskRun::TaskRun(ModelSet& models, const TaskNeeds& needs, TaskInput input)
    : models_(models), needs_(needs), input_(std::move(input)) {
  const ModelFolder* cascade = models.task().cascade_that_needs_labels();
  if (cascade != nullptr && !input_.previous_stage) {
    throw InputError("the model is a cascade and needs the previous stage's labels, from its '" +
                     cascade->previous_stage + "' model");
  }
  if (cascade == nullptr && input_.previous_stage) {
    throw InputError(
        "the model is no cascade, or runs its previous stage itself, so it takes no earlier "
        "labels");
  }
}

const LabelMap* TaskRun::given_labels(size_t stage) const {
  const bool is_cascade = !models_.stages()[stage].folder.previous_stage.empty();
  return is_cascade && input_.previous_stage ? &*input_.previous_stage : nullptr;
}

void TaskRun::prepare_ahead() {
  if (prepares_ahead(models_)) prepare_first_stage(models_.predictor(0, 0));
}

const PreparedScan& TaskRun::prepare_first_stage(const Predictor& predictor) {
  if (first_stage_) return *first_stage_;
  const Stopwatch watch(outcome_.prepare_seconds);
  const PreparedScan& prepared =
      first_stage_.emplace(input_.prepare_block ? input_.prepare_block(0)
                                                : predictor.prepare(input_.scan, given_labels(0)));
  crop_ = prepared.crop();
  if (models_.stages().size() > 1) return prepared;
  input_.scan.voxels = {};
  input_.previous_stage.reset();
  if (input_.on_prepared) input_.on_prepared(prepared);
  return prepared;
}

PreparedScan TaskRun::prepare_stage(size_t replica, size_t stage, const LabelMap* earlier_labels) {
  const Predictor& predictor = models_.predictor(replica, stage);
  if (stage == 0) return prepare_first_stage(predictor);
  const Stopwatch watch(outcome_.prepare_seconds);
  return input_.prepare_block ? input_.prepare_block(stage)
                              : predictor.prepare(input_.scan, earlier_labels);
}

int64_t TaskRun::tiles_after(size_t stage) const {
  if (input_.prepare_block) return 0;  // Whoever walks the blocks has counted all tiles.
  int64_t tiles = 0;
  for (size_t later = stage + 1; later < models_.stages().size(); ++later)
    tiles += models_.predictor(0, later).estimate(input_.scan.shape, input_.scan.spacing).tiles;
  return tiles;
}

Prediction TaskRun::run_stage(size_t stage, const std::vector<size_t>& replicas,
                              const PreparedScan& prepared, Request request, int64_t later_tiles) {
  const Stopwatch watch(outcome_.predict_seconds);
  const int64_t earlier_tiles = outcome_.report.tiles;
  request.should_stop = input_.request.should_stop;
  if (input_.request.on_progress) {
    request.on_progress = [&](int64_t done, int64_t tiles) {
      input_.request.on_progress(earlier_tiles + done, earlier_tiles + tiles + later_tiles);
    };
  }
  std::vector<Predictor*> predictors;
  for (const size_t replica : replicas) {
    predictors.push_back(&models_.predictor(replica, stage));
    for (size_t other = 0; other < models_.stages().size(); ++other) {
      if (other != stage) models_.predictor(replica, other).release_working_memory();
    }
  }
  Prediction prediction = predict_together(predictors, prepared, request);

  add_report(outcome_.report, prediction.report);
  outcome_.resampled_shape = prepared.resampled_shape();
  outcome_.backend = predictors.front()->backend_name();
  return prediction;
}

void TaskRun::run_stages(const std::vector<size_t>& replicas) {
  outcome_.report = {};
  outcome_.devices.clear();
  for (const size_t replica : replicas)
    outcome_.devices.push_back(models_.predictor(replica, 0).options().device);
  consensus_.reset();
  consensus_ = std::make_unique<Consensus>(needs_.consensus, models_.task().dataset(),
                                           input_.scan.shape, input_.scratch_folder);
  if (models_.task().definition() == nullptr) {
    run_members(replicas);
  } else {
    run_task_file(replicas);
  }
}

void TaskRun::run_task_file(const std::vector<size_t>& replicas) {
  const auto predict = [&](size_t stage, const Image& image, int64_t later_tiles) {
    const PreparedScan prepared = [&] {
      const Stopwatch watch(outcome_.prepare_seconds);
      return models_.predictor(replicas.front(), stage).prepare(image);
    }();
    return run_stage(stage, replicas, prepared, {}, later_tiles).labels;
  };
  const auto before_step = [this](int64_t bytes) {
    if (input_.request.should_stop && input_.request.should_stop()) throw Cancelled();
    if (input_.before_step) input_.before_step(bytes);
  };
  const auto warn = [this](const std::string& warning) {
    add_warnings(outcome_.scan_warnings, {warning});
  };
  Image scan = input_.scan;
  // Only another device could start afresh, so without one the steps may free the scan.
  if (models_.replica_count() == 1) input_.scan.voxels = {};
  consensus_->add(
      {run_steps(models_, std::move(scan), {predict, before_step, input_.on_volume, warn})});
}

void TaskRun::run_members(const std::vector<size_t>& replicas) {
  prepare_first_stage(models_.predictor(replicas.front(), 0));
  consensus_->require_disk_room(crop_);
  std::optional<LabelMap> from_stage_before;
  for (size_t stage = 0; stage < models_.stages().size(); ++stage) {
    const PreparedScan prepared = prepare_stage(
        replicas.front(), stage, from_stage_before ? &*from_stage_before : given_labels(stage));
    from_stage_before.reset();
    if (models_.stages()[stage].feeds_next) {
      from_stage_before = run_stage(stage, replicas, prepared, {}, tiles_after(stage)).labels;
    } else {
      consensus_->add(run_stage(stage, replicas, prepared,
                                consensus_->request_for_member(input_.request),
                                tiles_after(stage)));
    }
    // With later stages the scan is kept, so the first can be prepared again after a failure.
    if (models_.stages().size() > 1) first_stage_.reset();
  }
}

Consensus& TaskRun::predict(ReplicaPool& replicas, bool split) {
  const auto work = [&](const std::vector<size_t>& taken) {
    try {
      run_stages(taken);
    } catch (const DeviceError& error) {
      if (taken.size() > 1) {
        outcome_.warnings.push_back(
            std::string("the scan could not be split between the devices: ") + error.what());
      }
      throw;
    }
  };
  for (const auto& [replica, error] :
       split ? replicas.run_together(work) : replicas.run(work, input_.request.should_stop)) {
    outcome_.warnings.push_back(to_string(models_.predictor(replica, 0).options().device) +
                                " failed, and leaves its work to the other devices: " + error);
  }
  std::ranges::copy(outcome_.report.warnings(), std::back_inserter(outcome_.warnings));
  first_stage_.reset();
  input_.scan.voxels = {};
  input_.previous_stage.reset();
  return *consensus_;
}

}  // namespace tileseg
