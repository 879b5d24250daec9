#include "batch/case_run.h"

#include "files/paths.h"
#include "files/process_memory.h"
#include "files/stopwatch.h"
#include "formats/formats.h"
#include "outputs/mask.h"
#include "scan/input_names.h"
#include "scan/properties_file.h"
#include "task/add_warnings.h"

namespace tileseg {

void CaseRun::warn_of_scan(const std::string& warning, const std::string& prefix) {
  add_warnings(result_.warnings, {prefix + warning});
  add_warnings(provenance_.notes.warnings, {without_paths(warning, files_.inputs)});
}

void CaseRun::complete_notes() {
  CaseNotes& notes = provenance_.notes;
  notes.uncertainty = result_.uncertainty;
  const ResultRecord earlier(files_.output);
  if (!earlier_.keeps_mask || !earlier.knows_main_file()) return;
  add_warnings(notes.warnings, earlier.notes().warnings);
  if (!notes.uncertainty) notes.uncertainty = earlier.notes().uncertainty;
}

std::optional<LabelMap> CaseRun::read_files() {
  const Stopwatch watch(result_.step_seconds.read);
  // Reading keeps only one core busy, so another takes the inputs' digests meanwhile.
  coming_provenance_ = std::async(std::launch::async, [this] {
    return provenance_of(files_, batch_.inputs.recipe, ResultRecord(files_.output).scan());
  });
  const ScanPlan& plan = batch_.inputs.scans[index_];
  if (blocked_ != nullptr && blocked_->reads_by_boxes)
    boxes_ = batch_.inputs.planner.open(files_.inputs, plan);
  scan_ = boxes_ ? boxes_->scan : batch_.inputs.planner.read(files_.inputs, plan);
  if (!boxes_) take_note_of_scan(scan_.image);
  result_.passed_over = scan_.passed_over;
  result_.resampled_channels = scan_.resampled_channels;
  result_.scan_shape = scan_.image.shape;
  std::optional<LabelMap> previous_stage;
  if (!files_.previous_stage.empty()) previous_stage = read_labels(files_.previous_stage, scan_);
  require_writable_as(files_.output, scan_.geometry->stored);
  return previous_stage;
}

void CaseRun::take_note_of_scan(const Image& values) {
  provenance_ = coming_provenance_.get();
  for (const std::string& warning : scan_.warnings) warn_of_scan(warning);
  for (const std::string& warning : boxes_ ? *boxes_->value_warnings : std::set<std::string>())
    warn_of_scan(warning);
  for (const std::string& warning :
       plausibility_warnings(batch_.models.task(), values, scan_.image.shape))
    warn_of_scan(warning, files_.inputs.front().string() + ": ");
}

void CaseRun::stop_if_asked() const {
  if (batch_.callbacks.should_stop()) throw Cancelled();
}

Request CaseRun::callbacks() {
  const auto on_progress = [this](int64_t done, int64_t tiles) {
    result_.peak_bytes = std::max(result_.peak_bytes, resident_bytes());
    batch_.callbacks.on_progress(files_.name, done, tiles);
  };
  return {.on_progress = on_progress,
          .should_stop = [this] { return batch_.callbacks.should_stop(); }};
}

void CaseRun::start_task(std::optional<LabelMap> previous_stage) {
  task_ = std::make_unique<TaskRun>(
      batch_.models, batch_.outputs.needs,
      TaskInput{.scan = image_for(batch_.models.task(), scan_),
                .previous_stage = std::move(previous_stage),
                .scratch_folder = std::filesystem::absolute(files_.output).parent_path(),
                .request = callbacks(),
                .on_prepared =
                    [this](const PreparedScan& prepared) {
                      batch_.budget.require_room_to_predict(index_, prepared, result_.scan_shape);
                    },
                .before_step =
                    [this](int64_t bytes) {
                      batch_.budget.require_room_for_step(index_, bytes, result_.scan_shape);
                    }});
  if (!batch_.outputs.needs.scan_voxels) scan_.image.voxels = {};
}

void CaseRun::walk_blocks(bool split) {
  const BatchOptions& options = batch_.options;
  walk_ =
      std::make_unique<BlockWalk>(batch_.models, boxes_ ? boxes_->source : source_of(scan_.image),
                                  blocked_->limits, callbacks());
  const ScanSurvey& survey = walk_->survey();
  if (boxes_) take_note_of_scan(survey.sample());
  // The options that bear on the spacing and the axes count by their effect.
  const std::string identity = provenance_.recipe + digest_of_scan(provenance_.scan) +
                               properties_pickle(*scan_.geometry, {0, 1, 2}, survey.crop());
  const BlockStore& store = blocks_.emplace(
      files_.output, identity, scan_.image.shape, blocked_->chunk,
      options.probability_store ? batch_.models.task().dataset().output_channels() : 0);
  const auto [part, parts] =
      shares_blocks(options) ? std::pair(options.part, options.parts) : std::pair(0, 1);
  walk_->predict(store.sink(), part, parts, batch_.replicas, split);
  crop_ = walk_->crop();
  if (store.claim_result(part, parts)) return;
  // A part without a share may come after the last of the others.
  const bool is_late =
      walk_->counts().shape == Shape() &&
      ResultRecord(files_.output).holds(files_.output, provenance_.origin_of(files_.output));
  result_.status = is_late ? CaseResult::Status::kSkipped : CaseResult::Status::kPartial;
  if (!store.has_rivals()) return;
  result_.warnings.push_back(
      files_.output.string() +
      " also has blocks of another scan, model or options; its parts must agree "
      "in all of those, or none of them writes it");
}

void CaseRun::advance_task(const std::function<void()>& work) {
  const auto enter_outcome = [this] {
    if (!task_ && !walk_) return;
    const TaskOutcome& outcome = task_ ? task_->outcome() : walk_->outcome();
    if (walk_) result_.blocks = walk_->counts();
    result_.report = outcome.report;
    result_.devices = outcome.devices;
    result_.backend = outcome.backend;
    result_.resampled_shape = outcome.resampled_shape;
    result_.step_seconds.prepare = outcome.prepare_seconds;
    result_.step_seconds.predict = outcome.predict_seconds;
    result_.step_seconds.write = outcome.write_seconds;
    for (const std::string& warning : outcome.scan_warnings)
      warn_of_scan(warning, files_.name + ": ");
    for (const std::string& warning : outcome.warnings)
      result_.warnings.push_back(files_.name + ": " + warning);
  };
  try {
    work();
  } catch (const std::exception& error) {
    enter_outcome();
    if (dynamic_cast<const Cancelled*>(&error) != nullptr ||
        dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
      throw;
    const bool names_input = std::ranges::any_of(files_.inputs, [&](const auto& input) {
      return std::string_view(error.what()).starts_with(input.string() + ": ");
    });
    throw Error((names_input ? "" : files_.inputs.front().string() + ": ") + error.what());
  }
  enter_outcome();
}

void CaseRun::read() {
  advance_task([this] { batch_.budget.require_room_to_start(index_); });
  std::optional<LabelMap> previous_stage = read_files();
  if (earlier_.needs_no_network || blocked_ != nullptr) return;
  start_task(std::move(previous_stage));
  advance_task([this] { task_->prepare_ahead(); });
}

void CaseRun::predict() {
  // Splitting changes the order of sums, so it must not depend on what an earlier run finished.
  const bool is_lone = batch_.inputs.cases.size() == 1;
  if (blocked_ != nullptr) {
    advance_task([&] { walk_blocks(/*split=*/is_lone); });
    walk_.reset();
    if (!batch_.outputs.needs.scan_voxels) scan_.image.voxels = {};
  } else if (task_) {
    advance_task([&] { consensus_ = &task_->predict(batch_.replicas, /*split=*/is_lone); });
    crop_ = task_->crop();
  }
}

void CaseRun::stage_outputs(StagedFiles& staged, OutputSource source, const CaseData& data) const {
  for (const auto& output : batch_.outputs.outputs) {
    if (output->source() != source) continue;
    std::vector<std::filesystem::path> paths;
    for (const OutputFile& file : output->files()) paths.push_back(files_.path_of(file));
    output->stage(staged, paths, data);
  }
}

void CaseRun::stage_from_consensus(StagedFiles& staged, CaseData data) {
  data.consensus = consensus_;
  stage_outputs(staged, OutputSource::kClasses, data);
  consensus_->finish(data.stop_if_asked);
  stage_outputs(staged, OutputSource::kConsensus, data);
  if (!batch_.outputs.needs.consensus.entropy) return;
  result_.uncertainty = summarise_uncertainty(consensus_->images().entropy(), consensus_->labels(),
                                              consensus_->fold_labels());
}

ChannelReader CaseRun::stoppable(ChannelReader read) const {
  return [this, read = std::move(read)](int64_t channel, const Box& box, std::span<float> values) {
    stop_if_asked();
    read(channel, box, values);
  };
}

void CaseRun::stage_from_blocks(StagedFiles& staged, CaseData data, const BlockStore& blocks) {
  data.read_probabilities = stoppable(blocks.probabilities());
  stage_outputs(staged, OutputSource::kClasses, data);
  if (boxes_ && batch_.outputs.needs.scan_voxels)
    scan_.image = batch_.inputs.planner.read(files_.inputs, batch_.inputs.scans[index_]).image;
}

LabelMap CaseRun::stage_or_keep_mask(StagedFiles& staged) {
  if (earlier_.keeps_mask || (consensus_ == nullptr && !blocks_)) {
    task_.reset();
    if (files_.descriptions.empty()) return {};
    tie_to_mask(provenance_, files_, files_.output);
    return read_labels(files_.output, scan_);
  }
  const Dataset& dataset = batch_.models.task().dataset();
  if (blocks_ && blocked_->writes_by_boxes) {
    stage_mask_by_boxes(staged, files_.output, stoppable(blocks_->labels()), *scan_.geometry,
                        dataset);
    return {};
  }
  LabelMap labels;
  if (consensus_ != nullptr) labels = consensus_->labels();
  if (blocks_) labels = gather_labels(stoppable(blocks_->labels()), scan_.image.shape);
  batch_.outputs.postprocessing.apply(labels);
  stage_mask(staged, files_.output, labels, *scan_.geometry, dataset);
  tie_to_mask(provenance_, files_, staged.staged_path(files_.output));
  return labels;
}

void CaseRun::warn_of_earlier_files() {
  for (const OutputFile& unasked : batch_.outputs.unasked_files) {
    if (const std::filesystem::path file = files_.path_of(unasked); is_file(file)) {
      result_.warnings.push_back(file.string() +
                                 " is from an earlier run, and may not match the new mask");
    }
  }
}

void CaseRun::write() {
  if (result_.status != CaseResult::Status::kStopped) return;  // Another part writes the result.
  const Stopwatch watch(result_.step_seconds.write);
  StagedFiles staged(files_.output);
  CaseData data{.name = mask_stem(files_.output),
                .scan = scan_,
                .first_stage = batch_.models.stages().front().folder,
                .dataset = batch_.models.task().dataset(),
                .crop = crop_,
                .stop_if_asked = [this] { stop_if_asked(); }};
  if (consensus_ != nullptr) stage_from_consensus(staged, data);
  if (blocks_) stage_from_blocks(staged, data, *blocks_);
  data.mask = stage_or_keep_mask(staged);
  stage_outputs(staged, OutputSource::kMask, data);
  complete_notes();
  std::ranges::copy(commit_case(staged, files_, batch_.inputs.guard, provenance_,
                                batch_.options.continue_prediction),
                    std::back_inserter(result_.warnings));
  BlockStore::remove(files_.output);
  if (!earlier_.keeps_mask) warn_of_earlier_files();
}

}  // namespace tileseg
