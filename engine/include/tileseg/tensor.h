// at::Tensor in and out, for programs that use LibTorch themselves.
//
// Results are ordinary, mutable tensors on the CPU that alias nothing, even when the caller is
// inside InferenceMode.
#pragma once

#include <ATen/core/Tensor.h>

#include "tileseg/predictor.h"

namespace tileseg {

/// One fold of a network that is code. It runs in the precision that it was made in.
class Module {
 public:
  /// From a tile, fp32 (1, channel, z, y, x) or for a 2D model (1, channel, y, x), to its logits.
  using Forward = std::function<at::Tensor(const at::Tensor&)>;

  virtual ~Module() = default;
  /// For messages.
  virtual std::string name() const = 0;
  /// A complete copy on `device`, which shares nothing mutable with another. Throws ModelError.
  virtual Forward load(at::Device device) const = 0;
};

struct TensorPrediction {
  at::Tensor labels;         ///< int16 (z, y, x).
  at::Tensor probabilities;  ///< fp32 (class, z, y, x), if requested.
  RunReport report;
  std::vector<at::Tensor> fold_labels;  ///< As `labels`, if requested.
};

/// `scan` is (channel, z, y, x), of any type and on any device.
TensorPrediction predict_tensor(Predictor& predictor, const at::Tensor& scan,
                                const Spacing& spacing, const Request& request = {});

/// The network's logits (class, z, y, x), averaged over tiles, folds and mirrors, for an input
/// that is already preprocessed (with a cascade's one-hot channels). Takes classes x voxels x 4
/// bytes. Only the request's progress and stop callbacks are used.
at::Tensor predict_logits(Predictor& predictor, const at::Tensor& preprocessed,
                          const Request& request = {});

}  // namespace tileseg
