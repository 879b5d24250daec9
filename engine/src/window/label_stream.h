// Turns planes of logits into labels and probabilities on the scan's grid as they become final.
#pragma once

#include "image/prepare.h"
#include "tileseg/tensor.h"
#include "window/executor.h"

namespace tileseg {

/// Plane z of the logits, as (y, x, class).
using LogitPlanes = std::function<at::Tensor(int64_t z)>;

/// Lives inside a run's InferenceMode. Its arguments outlive it.
class LabelStream {
 public:
  /// `plan` is local and leads from the logits' grid to the scan's crop.
  LabelStream(const PreparedVolume& scan, const ResamplePlan& plan, const Request& request,
              const FinisherFactory& make_finisher, at::Device device);

  /// Device memory that a stream and its finisher need, in bytes.
  static int64_t bytes_needed(const PreparedVolume& scan, const Request& request);

  /// Finishes every plane of the scan that needs only logits below plane `final_planes`. It
  /// waits for the device once, and beyond that only to hand a block of probabilities off.
  void advance(const LogitPlanes& logits, int64_t final_planes);

  /// Hands the results off to the host, once every plane is finished. The labels of a model's only
  /// fold are among them.
  TensorPrediction results() const;

 private:
  void require_finite_logits() const;
  void finish_plane(const LogitPlanes& logits, int64_t z);
  /// A view of a tensor whose last three axes are the scan's, along the model's axes.
  at::Tensor along_model_axes(const at::Tensor& tensor) const;
  at::Tensor cropped(const at::Tensor& whole) const;

  const PreparedVolume& scan_;
  const ResamplePlan& plan_;
  const Request& request_;
  std::unique_ptr<PlaneFinisher> finisher_;
  // All three lie along the scan's own axes, so that they are contiguous when handed off.
  at::Tensor labels_;
  at::Tensor probabilities_;
  at::Tensor block_;  ///< One plane of probabilities for Request::on_probabilities.
  int64_t next_plane_ = 0;
};

[[noreturn]] void throw_non_finite_logits();

}  // namespace tileseg
