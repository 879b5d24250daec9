// Volumes in, labels out. Needs only the standard library; tensor.h offers at::Tensor instead.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tileseg/errors.h"
#include "tileseg/model.h"
#include "tileseg/options.h"
#include "tileseg/volume.h"

namespace tileseg {

struct EngineAccess;
struct PreparedVolume;
class SlidingWindow;

#pragma GCC visibility push(default)

/// A scan transposed, cropped, normalised and resampled for one model. Preparing needs no
/// Predictor, so it can run on another thread while one is busy.
class PreparedScan {
 public:
  /// `previous_stage` holds a cascade's earlier labels on the scan's grid. Neither argument is
  /// changed or kept. Throws InputError.
  PreparedScan(const Model& model, const Image& scan, const LabelMap* previous_stage = nullptr);

  /// For what was preprocessed elsewhere, from `crop` of a scan with this shape and spacing.
  /// `input` is as network_input() gives it, and is shared. Throws InputError.
  static PreparedScan from_network_input(const Model& model, const Image& input,
                                         const Shape& scan_shape, const Spacing& scan_spacing,
                                         const Box& crop);

  /// The scan's nonzero region, along the model's (transposed) axes.
  Box crop() const;
  /// The grid that the network sees.
  Shape resampled_shape() const;
  /// A copy of what the network sees, with a cascade's one-hot channels.
  Image network_input() const;

 private:
  friend struct EngineAccess;
  PreparedScan() = default;
  std::shared_ptr<const PreparedVolume> volume_;
};

/// Probabilities for part of a scan, laid out as (class, z, y, x) over `box`.
struct ProbabilityBlock {
  Box box;  ///< Along the scan's own axes.
  Buffer<float> values;
};

/// What a call should produce and report. Callbacks run on the calling thread.
struct Request {
  /// Fill Prediction::probabilities, which takes classes x voxels x 4 bytes. With sums on the host
  /// the peak is twice that, because every result is copied once as it leaves the run.
  bool probabilities = false;
  /// Fill Prediction::fold_labels, from the same passes. Each fold then has sums of its own.
  bool fold_labels = false;
  /// Receives the probabilities plane by plane, in bounded memory. The blocks cover the scan's
  /// nonzero region; outside it, class 0 has probability 1 and every region 0. After a fallback
  /// to the host, the same blocks arrive again.
  std::function<void(const ProbabilityBlock&)> on_probabilities;
  /// Called with 0 at the start and then for every tile; a GPU is up to two batches behind.
  std::function<void(int64_t tiles_done, int64_t tiles)> on_progress;
  /// Asked before every pass through the network; true ends the call with Cancelled.
  std::function<bool()> should_stop;
  /// The caller's own memory for Prediction::labels and Prediction::probabilities, each empty or of
  /// exactly the result's size. A result's one copy then goes there, once the run has succeeded.
  std::span<uint16_t> labels_target;
  std::span<float> probabilities_target;
};

struct RunReport {
  int64_t tiles = 0;
  /// Where the logits were summed in the end: kDevice or kHost.
  MemoryPolicy sums = MemoryPolicy::kHost;
  /// The device ran out of memory, and the case was done again with sums on the host.
  bool fell_back_to_host = false;
  /// Spent running tiles and adding them to the sums.
  double network_seconds = 0;

  /// What a user should be told about the run, such as a fallback to the host.
  std::vector<std::string> warnings() const;
};

struct Prediction {
  LabelMap labels;
  Buffer<float> probabilities;  ///< (class, z, y, x), if requested.
  RunReport report;
  std::vector<LabelMap> fold_labels;  ///< What each fold gives alone, if requested.
};

/// Upper bounds for one case. Bytes are host memory; they leave out the scan itself, the weights,
/// Predictor::working_bytes(), and Prediction::probabilities with its copy.
struct Estimate {
  int64_t tiles = 0;
  int64_t passes = 0;  ///< Through the network: tiles x folds x mirrors.
  int64_t preparing_bytes = 0;
  int64_t predicting_bytes = 0;   ///< With the prepared scan and the labels.
  int64_t probability_bytes = 0;  ///< In addition, with Request::on_probabilities.
  int64_t fold_label_bytes = 0;   ///< In addition, with Request::fold_labels.
};

/// Runs one model on one device and owns the memory for that. One call at a time.
class Predictor {
 public:
  explicit Predictor(const Model& model, const PredictorOptions& options = {});
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  /// As PreparedScan's constructor, but it leaves resampling to a GPU that can do it. It may be
  /// called while another thread predicts.
  PreparedScan prepare(const Image& scan, const LabelMap* previous_stage = nullptr) const;

  Prediction predict(const Image& scan, const Request& request = {});
  /// `scan` must have been prepared for this predictor's model.
  Prediction predict(const PreparedScan& scan, const Request& request = {});

  /// For a scan of which nothing is cropped. Throws InputError.
  Estimate estimate(const Shape& shape, const Spacing& spacing) const;
  Estimate estimate(const PreparedScan& scan) const;
  /// Host memory that the first tile takes and the predictor keeps. On ATen it is approximate.
  int64_t working_bytes() const;
  /// Gives most of that back to the system until the next tile, for predictors that take turns.
  void release_working_memory();

  const Model& model() const;
  const PredictorOptions& options() const;
  /// For people: "tuned (avx512)", "aten (fp16)".
  std::string backend_name() const;
  /// Such as why a GPU is not used, or why ATen runs in place of the tuned backend.
  const std::vector<std::string>& warnings() const;

 private:
  friend struct EngineAccess;
  std::unique_ptr<SlidingWindow> window_;
};

/// Splits one scan's tiles between idle predictors of one model, with the options of the first.
/// Those with another backend than the first's take no part.
Prediction predict_together(std::span<Predictor* const> replicas, const PreparedScan& scan,
                            const Request& request = {});

#pragma GCC visibility pop
}  // namespace tileseg
