// What the sliding window asks of a backend.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "image/resample.h"
#include "window/accumulator.h"

namespace tileseg {

/// The whole input of the network, on an executor's device.
struct ResidentInput {
  at::Tensor image;           ///< fp32 (channel, z, y, x).
  at::Tensor previous_stage;  ///< int16 (z, y, x), in a cascade;
  at::Tensor one_hot_labels;  ///< and those of its labels that become channels.
  Shape padding{};            ///< Before the image, along each axis.
};

/// Only `input` may end with the call that takes a tile; the rest lasts until flush().
struct Tile {
  const float* input = nullptr;             ///< (channel, patch...) on the host,
  const ResidentInput* resident = nullptr;  ///< or else where to cut it out.
  Shape origin{};                           ///< In the padded image.
  /// A voxel's logits are multiplied by the product of its three weights.
  std::array<std::span<const float>, 3> weights;
  std::span<const size_t> folds;  ///< The same for all tiles between two calls of flush().
  std::span<const Mirror> mirrors;
  /// Called before every pass through the network; may throw.
  std::function<void()> before_pass;

  size_t passes() const { return folds.size() * mirrors.size(); }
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
  /// It may do so as late as flush().
  virtual void add_tile(const Tile& tile, const Accumulator& sums) = 0;

  /// What a user should be told about the way that it runs.
  virtual std::vector<std::string> warnings() const { return {}; }
  /// How many tiles it likes to collect before it starts.
  virtual int64_t tiles_at_once() const { return 1; }
  /// Ends all work on the tiles so far.
  virtual void flush(const Accumulator& /*sums*/) {}
  /// Drops what is not done, after a failure, and frees what the run needed.
  virtual void end_run() noexcept {}
  /// Frees what it keeps between runs only to be quicker.
  virtual void release_working_memory() {}
  /// Whether it takes Tile::resident.
  virtual bool reads_resident_input() const { return false; }
  /// Device memory beyond tile_bytes() while the sums are on the host.
  virtual int64_t transfer_bytes() const { return 0; }

  /// The head is linear, so with one fold and many classes an executor may sum the fewer features
  /// before it. Then this is their number, else 0.
  virtual int64_t summed_features() const { return 0; }
  /// From a final (y, x, feature) plane of the sums to a contiguous (y, x, class) one.
  virtual void apply_head(const at::Tensor& /*features*/, const at::Tensor& /*logits*/) {}
};

/// Ends the executor's run when it goes out of scope, which is before the tiles' memory does.
class RunScope {
 public:
  explicit RunScope(TileExecutor& executor) : executor_(executor) {}
  RunScope(const RunScope&) = delete;
  RunScope& operator=(const RunScope&) = delete;
  ~RunScope() { executor_.end_run(); }

 private:
  TileExecutor& executor_;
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

/// Resamples planes of logits and chooses their labels.
class PlaneFinisher {
 public:
  virtual ~PlaneFinisher() = default;

  /// Does not wait for a device.
  virtual void finish(const PlaneJob& job) = 0;
  /// Whether every logit so far was finite. It waits for the device.
  virtual bool all_finite() const = 0;
};

/// `plan` is local (at most two taps an axis) and, like `pipeline`, outlives the result.
using FinisherFactory = std::function<std::unique_ptr<PlaneFinisher>(
    const ResamplePlan& plan, const Pipeline& pipeline, at::Device)>;

}  // namespace tileseg
