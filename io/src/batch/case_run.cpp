#include "batch/case_run.h"

#include <chrono>

#include "batch/properties_file.h"
#include "formats/formats.h"

namespace tileseg {

namespace fs = std::filesystem;

CaseRun::CaseRun(Case files, size_t index, const ModelFolder& model, const MemoryBudget& budget,
                 const BatchOptions& options)
    : files_(std::move(files)),
      index_(index),
      model_(model),
      budget_(budget),
      options_(options),
      stopped_(files_.done || !budget.plan().cases[index].error.empty()),
      result_{.name = files_.name,
              .output = files_.output,
              .status = files_.done ? CaseResult::Status::kSkipped : CaseResult::Status::kFailed,
              .error = budget.plan().cases[index].error} {}

void CaseRun::step(bool name_the_input, const std::function<void()>& work) {
  if (stopped_) return;
  const auto start = std::chrono::steady_clock::now();
  const std::string input = files_.inputs.front().string() + ": ";
  try {
    work();
  } catch (const std::bad_alloc&) {
    result_.error = input + "there is not enough memory for this case";
  } catch (const std::exception& error) {
    result_.error = (name_the_input ? input : "") + error.what();
  }
  stopped_ = !result_.error.empty();
  result_.seconds +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void CaseRun::read() {
  step(true, [&] { budget_.require_room_to_prepare(index_); });
  step(false, [&] {
    scan_ = read_scan(files_.inputs, model_.reader, std::ssize(model_.model.pipeline().channels),
                      options_.reorient);
    result_.warnings = scan_.warnings;
    result_.scan_shape = scan_.image.shape;
    if (!files_.previous_stage.empty()) previous_stage_ = read_labels(files_.previous_stage, scan_);
    require_writable_as(files_.output, scan_.geometry->stored);
  });
}

void CaseRun::prepare() {
  if (prepared_) return;
  step(true, [&] {
    prepared_.emplace(model_.model, scan_.image, previous_stage_ ? &*previous_stage_ : nullptr);
    crop_ = prepared_->crop();
    result_.resampled_shape = prepared_->resampled_shape();
    scan_.image.voxels = {};
    previous_stage_.reset();
    budget_.require_room_to_predict(*prepared_, result_.scan_shape);
  });
}

void CaseRun::predict(Predictor& predictor,
                      const std::function<void(int64_t, int64_t)>& on_progress) {
  prepare();
  if (!prepared_) return;
  step(true, [&] {
    const StagedFiles& staged = staged_.emplace(files_.output.parent_path());
    Request request{.on_progress = on_progress};
    if (options_.save_probabilities) {
      ProbabilityFile& file =
          probabilities_.emplace(staged.scratch_file(), model_.model, result_.scan_shape);
      request.on_probabilities = [&file](const ProbabilityBlock& block) { file.add(block); };
    }
    const Prediction prediction = predictor.predict(*prepared_, request);
    labels_ = prediction.labels;
    result_.report = prediction.report;
    if (prediction.report.fell_back_to_host) {
      result_.warnings.push_back(
          files_.name + ": the device ran out of memory, so the logits were summed on the host");
    }
  });
  prepared_.reset();
}

void CaseRun::write() {
  if (!staged_) return;
  step(false, [&] {
    if (probabilities_) {
      staged_->write(files_.beside_output(".npz"),
                     [&](const fs::path& file) { probabilities_->write_npz(file); });
      staged_->write_text(
          files_.beside_output(".pkl"),
          properties_pickle(*scan_.geometry, model_.model.pipeline().transpose, crop_));
    }
    stage_labels(*staged_, files_.output, labels_, *scan_.geometry);
    staged_->commit(files_.output);
    result_.status = CaseResult::Status::kWritten;
  });
  probabilities_.reset();
  staged_.reset();
}

}  // namespace tileseg
