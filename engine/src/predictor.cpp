#include "tileseg/predictor.h"

#include <list>
#include <mutex>
#include <set>

#include "backends/select.h"
#include "image/network_input.h"
#include "support/tensors.h"
#include "tileseg/tensor.h"

namespace tileseg {

struct EngineAccess {
  static SlidingWindow& window(Predictor& predictor) { return *predictor.window_; }
  static const PreparedVolume& volume(const PreparedScan& scan) { return *scan.volume_; }
  static PreparedScan wrap(PreparedVolume volume) {
    PreparedScan scan;
    scan.volume_ = std::make_shared<PreparedVolume>(std::move(volume));
    return scan;
  }
};

namespace {

/// Marks a predictor as busy. A second call would work in the memory of the first, and if it comes
/// from within the first, it cannot wait either.
class Turn {
 public:
  explicit Turn(const SlidingWindow& window) : window_(&window) {
    const std::scoped_lock lock(mutex);
    if (busy.insert(window_).second) return;
    throw OptionError(
        "a predictor serves one call at a time, but was called from its own callback or network, "
        "or from another thread; use a second one");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(mutex);
    busy.erase(window_);
  }

 private:
  static inline std::mutex mutex;
  static inline std::set<const SlidingWindow*> busy;
  const SlidingWindow* window_;
};

/// Reports LibTorch's failures as one of our error types.
template <class Call>
auto with_typed_errors(Call call) {
  try {
    return call();
  } catch (const c10::Error& error) {
    throw DeviceError(error.what_without_backtrace());
  }
}

TensorPrediction segment(SlidingWindow& window, const PreparedScan& scan, const Request& request) {
  const PreparedVolume& volume = EngineAccess::volume(scan);
  if (&volume.model.network() != &window.model().network()) {
    throw InputError("the scan was prepared for another model");
  }
  const Turn turn(window);
  return with_typed_errors([&] { return window.segment(volume, request); });
}

Prediction without_tensors(const TensorPrediction& result, const PreparedScan& scan) {
  const auto label_map = [&](const at::Tensor& labels) {
    return LabelMap{EngineAccess::volume(scan).scan_shape, adopt_tensor<uint16_t>(labels)};
  };
  Prediction prediction{label_map(result.labels), adopt_tensor<float>(result.probabilities),
                        result.report};
  for (const at::Tensor& labels : result.fold_labels)
    prediction.fold_labels.push_back(label_map(labels));
  return prediction;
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
    : window_(with_typed_errors([&] {
        return std::make_unique<SlidingWindow>(model, options, make_backend(model, options));
      })) {}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

PreparedScan Predictor::prepare(const Image& scan, const LabelMap* previous_stage) const {
  return EngineAccess::wrap(
      tileseg::prepare(model(), scan, previous_stage, window_->resample_when()));
}

Prediction Predictor::predict(const Image& scan, const Request& request) {
  return predict(prepare(scan), request);
}

Prediction Predictor::predict(const PreparedScan& scan, const Request& request) {
  return without_tensors(segment(*window_, scan, request), scan);
}

Prediction predict_together(std::span<Predictor* const> replicas, const PreparedScan& scan,
                            const Request& request) {
  if (replicas.empty()) throw OptionError("there is no predictor");
  std::vector<SlidingWindow*> windows;
  for (Predictor* replica : replicas) {
    SlidingWindow& window = EngineAccess::window(*replica);
    if (&replica->model().network() != &replicas[0]->model().network() ||
        std::ranges::count(windows, &window) > 0) {
      throw OptionError("predictors that share a scan must be different ones of the same model");
    }
    if (windows.empty() || window.runs_like(*windows[0])) windows.push_back(&window);
  }
  if (windows.size() == 1) return replicas[0]->predict(scan, request);
  std::list<Turn> turns;
  for (const SlidingWindow* window : windows) turns.emplace_back(*window);
  SlidingWindow together = SlidingWindow::split_between(windows);
  return without_tensors(segment(together, scan, request), scan);
}

Estimate Predictor::estimate(const Shape& shape, const Spacing& spacing) const {
  return window_->estimate(
      plan_preparation(model(), {shape, spacing}, {{}, shape}, window_->resample_when()));
}

Estimate Predictor::estimate(const PreparedScan& scan) const {
  return window_->estimate(EngineAccess::volume(scan));
}

int64_t Predictor::working_bytes() const { return window_->working_bytes(); }

void Predictor::release_working_memory() {
  const Turn turn(*window_);
  window_->release_working_memory();
}

const Model& Predictor::model() const { return window_->model(); }
const PredictorOptions& Predictor::options() const { return window_->options(); }
std::string Predictor::backend_name() const { return window_->backend_name(); }
const std::vector<std::string>& Predictor::warnings() const { return window_->warnings(); }

TensorPrediction predict_tensor(Predictor& predictor, const at::Tensor& scan,
                                const Spacing& spacing, const Request& request) {
  return segment(EngineAccess::window(predictor), predictor.prepare(to_image(scan, spacing)),
                 request);
}

at::Tensor predict_logits(Predictor& predictor, const at::Tensor& preprocessed,
                          const Request& request, RunReport* report) {
  const NetworkInput input{to_image(preprocessed, {1, 1, 1})};
  check_network_input(predictor.model(), input.image);
  const Turn turn(EngineAccess::window(predictor));
  RunReport unasked;
  return with_typed_errors([&] {
    return EngineAccess::window(predictor).logits(input, request,
                                                  report != nullptr ? *report : unasked);
  });
}

}  // namespace tileseg
