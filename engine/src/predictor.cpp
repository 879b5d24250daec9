#include "tileseg/predictor.h"

#include <algorithm>
#include <atomic>
#include <list>

#include "backends/select.h"
#include "backends/torch_loader.h"
#include "engine_access.h"
#include "image/network_input.h"
#include "window/estimate.h"

namespace tileseg {

namespace {

/// Marks a predictor as busy. A second call would work in the memory of the first, and if it comes
/// from within the first, it cannot wait either.
class Turn {
 public:
  explicit Turn(PredictorState& state) : busy_(state.busy) {
    if (!busy_.exchange(true)) return;
    throw OptionError(
        "a predictor serves one call at a time, but was called from its own callback or network, "
        "or from another thread; use a second predictor");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { busy_ = false; }

 private:
  std::atomic<bool>& busy_;
};

const PreparedVolume& volume_for(const Model& model, const PreparedScan& scan) {
  const PreparedVolume& volume = EngineAccess::volume(scan);
  if (&volume.model.network() != &model.network())
    throw InputError("the scan was prepared for another model");
  return volume;
}

RunResults segment_with(const Runtime& runtime, Predictor& predictor, const Image& scan,
                        const Request& request) {
  const PreparedScan prepared = predictor.prepare(scan);
  PredictorState& state = EngineAccess::state(predictor);
  const Turn turn(state);
  return state.window.segment(EngineAccess::volume(prepared), request, runtime);
}

Array logits_with(const Runtime& runtime, Predictor& predictor, const Image& preprocessed,
                  const Request& request, RunReport* report) {
  check_network_input(predictor.model(), preprocessed);
  PredictorState& state = EngineAccess::state(predictor);
  const Turn turn(state);
  RunReport unasked;
  return state.window.logits({preprocessed}, request, report != nullptr ? *report : unasked,
                             runtime);
}

}  // namespace

std::vector<std::string> RunReport::warnings() const {
  if (!fell_back_to_host) return {};
  return {"the device ran out of memory, so the logits were summed on the host"};
}

PreparedScan::PreparedScan(const Model& model, const Image& scan, const LabelMap* previous_stage)
    : volume_(std::make_shared<PreparedVolume>(prepare(model, scan, previous_stage))) {}

PreparedScan PreparedScan::from_network_input(const Model& model, const Image& input,
                                              const Shape& scan_shape, const Spacing& scan_spacing,
                                              const Box& crop) {
  return EngineAccess::wrap(adopt_network_input(model, input, {scan_shape, scan_spacing}, crop));
}

Image PreparedScan::network_input() const {
  return with_one_hot_channels(resampled(volume_->input), volume_->model.pipeline());
}

Box PreparedScan::crop() const { return volume_->crop; }
Shape PreparedScan::resampled_shape() const { return volume_->input.image.shape; }

Predictor::Predictor(const Model& model, const PredictorOptions& options)
    : state_(std::make_unique<PredictorState>(
          SlidingWindow(model, options, make_backend(model, options)))) {}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

PreparedScan Predictor::prepare(const Image& scan, const LabelMap* previous_stage) const {
  return EngineAccess::wrap(
      tileseg::prepare(model(), scan, previous_stage, state_->window.resample_when()));
}

Prediction Predictor::predict(const Image& scan, const Request& request) {
  return predict(prepare(scan), request);
}

Prediction Predictor::predict(const PreparedScan& scan, const Request& request) {
  const Turn turn(*state_);
  return state_->window.predict(volume_for(model(), scan), request);
}

Image Predictor::predict_logits(const Image& preprocessed, const Request& request,
                                RunReport* report) {
  const Array logits =
      logits_with(*state_->window.backend().runtime, *this, preprocessed, request, report);
  return {model().output_channels(), preprocessed.shape, preprocessed.spacing,
          logits.buffer<float>()};
}

Prediction predict_together(std::span<Predictor* const> replicas, const PreparedScan& scan,
                            const Request& request) {
  if (replicas.empty()) throw OptionError("predict_together needs at least one predictor");
  std::vector<SlidingWindow*> windows;
  std::list<Turn> turns;
  for (const Predictor* replica : replicas) {
    PredictorState& state = EngineAccess::state(*replica);
    if (&replica->model().network() != &replicas[0]->model().network() ||
        std::ranges::count(windows, &state.window) > 0) {
      throw OptionError("predictors that share a scan must be different ones of the same model");
    }
    if (!windows.empty() && !state.window.runs_like(*windows[0])) continue;
    turns.emplace_back(state);
    windows.push_back(&state.window);
  }
  const PreparedVolume& volume = volume_for(replicas[0]->model(), scan);
  if (windows.size() == 1) return windows[0]->predict(volume, request);
  return SlidingWindow::split_between(windows).predict(volume, request);
}

Estimate Predictor::estimate(const Shape& shape, const Spacing& spacing) const {
  const SlidingWindow& window = state_->window;
  return estimate_case(
      model(), plan_preparation(model(), {shape, spacing}, {{}, shape}, window.resample_when()),
      options(), window.backend());
}

Estimate Predictor::estimate(const PreparedScan& scan) const {
  return estimate_case(model(), EngineAccess::volume(scan), options(), state_->window.backend());
}

int64_t Predictor::working_bytes() const {
  return host_working_bytes(model(), *state_->window.backend().executor);
}

void Predictor::release_working_memory() {
  const Turn turn(*state_);
  state_->window.backend().executor->release_working_memory();
}

const Model& Predictor::model() const { return state_->window.model(); }
const PredictorOptions& Predictor::options() const { return state_->window.options(); }
std::string Predictor::backend_name() const { return state_->window.backend().executor->name(); }
const std::vector<std::string>& Predictor::warnings() const {
  return state_->window.backend().warnings;
}

const detail::TensorFunctions& detail::tensor_functions() {
  return require_torch_backend("a function of tensor.h")
      .tensor_functions({segment_with, logits_with});
}

}  // namespace tileseg
