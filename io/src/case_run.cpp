#include "case_run.h"

#include <chrono>

#include "formats/formats.h"
#include "properties_file.h"

namespace tileseg {

namespace fs = std::filesystem;

CaseRun::CaseRun(Case files, const ModelFolder& model, const BatchOptions& options)
    : files_(std::move(files)),
      model_(model),
      save_probabilities_(options.save_probabilities),
      result_{.name = files_.name, .output = files_.output, .error = files_.problem} {
  std::error_code unreadable;
  const auto exists = [&](const fs::path& file) { return fs::is_regular_file(file, unreadable); };
  const bool done =
      exists(files_.output) && (!save_probabilities_ || exists(files_.beside_output(".npz")));
  const bool skipped = files_.problem.empty() && options.continue_prediction && done;
  if (skipped) result_.status = CaseResult::Status::kSkipped;
  stopped_ = skipped || !files_.problem.empty();
}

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
  step(false, [&] {
    scan_ = read_scan(files_.inputs, model_.reader, std::ssize(model_.model.pipeline().channels));
    result_.warnings = scan_.warnings;
    result_.scan_shape = scan_.image.shape;
    if (!files_.previous_stage.empty()) previous_stage_ = read_labels(files_.previous_stage, scan_);
    require_writable_as(files_.output, scan_.geometry->stored.shape);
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
  });
}

void CaseRun::predict(Predictor& predictor,
                      const std::function<void(int64_t, int64_t)>& on_progress) {
  prepare();
  if (!prepared_) return;
  step(true, [&] {
    const StagedFiles& staged = staged_.emplace(files_.output.parent_path());
    Request request{.on_progress = on_progress};
    if (save_probabilities_) {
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
