// What the sliding window asks of a backend.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "image/resample.h"
#include "window/accumulator.h"

namespace tileseg {

struct Tile {
  const float* input = nullptr;  ///< (channel, patch...) on the host.
  Shape origin{};                ///< In the padded image.
  /// A voxel's logits are multiplied by the product of its three weights.
  std::array<std::span<const float>, 3> weights;
  std::span<const Mirror> mirrors;
  /// Called before every pass through the network; may throw.
  std::function<void()> before_pass;
};

/// Holds every fold of one model on one device.
class TileExecutor {
 public:
  virtual ~TileExecutor() = default;

  virtual std::string name() const = 0;
  virtual at::Device device() const = 0;
  /// An estimate of the device memory that add_tile needs, in bytes.
  virtual int64_t tile_bytes() const = 0;
  /// Adds the weighted mean over folds and mirrors to `sums`, which is on device() or the host.
  virtual void add_tile(const Tile& tile, const Accumulator& sums) = 0;

  /// The head is linear, so with one fold and many classes an executor may sum the fewer features
  /// before it. Then this is their number, else 0.
  virtual int64_t summed_features() const { return 0; }
  /// From a final (y, x, feature) plane of the sums to a contiguous (y, x, class) one.
  virtual void apply_head(const at::Tensor& /*features*/, const at::Tensor& /*logits*/) {}
};

/// One plane of the cropped scan, between two planes of logits. All tensors are on one device.
struct PlaneJob {
  at::Tensor lower;  ///< (y, x, class); x and class are contiguous.
  at::Tensor upper;  ///< With the strides of `lower`.
  float lower_weight = 1;
  float upper_weight = 0;
  at::Tensor labels;         ///< Out: int16 (y, x), with any strides.
  at::Tensor probabilities;  ///< Out, if defined: (class, y, x), with any strides.
};

/// Resamples a plane's logits and chooses its labels. Returns false if any is not finite.
using FinishPlane = std::function<bool(const PlaneJob&)>;

/// `plan` is local (at most two taps an axis) and, like `pipeline`, outlives the result.
using FinisherFactory =
    std::function<FinishPlane(const ResamplePlan& plan, const Pipeline& pipeline, at::Device)>;

}  // namespace tileseg
