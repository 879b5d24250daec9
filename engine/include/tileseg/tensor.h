// at::Tensor in and out, for programs that use LibTorch themselves.
//
// Results are ordinary, mutable tensors on the CPU that alias nothing, even when the caller is
// inside InferenceMode. Each is copied exactly once as it leaves the run: by its transfer from a
// device, or else by a clone. With sums on the host, a result thus takes twice its size at the
// peak.
#pragma once

#include <ATen/core/Tensor.h>

#include "tileseg/predictor.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// One fold of a network that is code. It runs in the precision that it was made in.
class Module {
 public:
  /// From a tile, fp32 (1, channel, z, y, x) or for a 2D model (1, channel, y, x), to its logits.
  using Forward = std::function<at::Tensor(const at::Tensor&)>;

  virtual ~Module() = default;
  /// For messages.
  virtual std::string name() const = 0;
  /// For one predictor: a complete copy on `device`. Throws ModelError.
  virtual Forward load(at::Device device) const = 0;
};

/// A live network that stays its owner's. `forward` runs on `device`, outside InferenceMode and
/// without gradients, so whatever it caches can serve in training. Unlike other modules, it is
/// shared by all predictors of its model. torch_module.h does this for a torch::nn module.
std::shared_ptr<const Module> borrow_network(Module::Forward forward, at::Device device);

/// From (channel, z, y, x). Shares the memory if it is contiguous fp32 on the host. Throws
/// InputError.
Image to_image(const at::Tensor& scan, const Spacing& spacing);
/// int16 (z, y, x), sharing the labels' memory.
at::Tensor to_tensor(LabelMap labels);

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
/// bytes. Only the request's progress and stop callbacks are used. `report`, unless null, is told
/// how the run went.
at::Tensor predict_logits(Predictor& predictor, const at::Tensor& preprocessed,
                          const Request& request = {}, RunReport* report = nullptr);

#pragma GCC visibility pop
}  // namespace tileseg
