// The loop over tiles, the placement of its sums, and the fallback when the device is full.
#pragma once

#include "window/fold_sums.h"
#include "window/label_stream.h"
#include "window/memory_plan.h"

namespace tileseg {

/// What a SlidingWindow runs on.
struct BackendParts {
  std::shared_ptr<TileExecutor> executor;
  FinisherFactory make_finisher;
  /// Whether sums on the host are finished row by row, without planes of temporaries.
  bool finishes_by_rows = false;
  std::function<DeviceRoom()> device_room;
  /// Returns what LibTorch has cached to the driver, from which cuDNN and cuBLAS allocate.
  std::function<void()> release_cached_memory;
  std::vector<std::string> warnings;
};

/// The copies of each tile that go through the network.
std::vector<Mirror> mirrors_of(const Model& model, const PredictorOptions& options);

class SlidingWindow {
 public:
  SlidingWindow(Model model, const PredictorOptions& options, BackendParts backend);

  /// A window that shares out its tiles between windows that run like the first.
  static SlidingWindow split_between(std::span<SlidingWindow* const> windows);
  bool runs_like(const SlidingWindow& other) const;

  ResampleWhen resample_when() const;

  TensorPrediction segment(const PreparedVolume& scan, const Request& request);
  /// (class, z, y, x) on the input's grid.
  at::Tensor logits(const NetworkInput& input, const Request& request, RunReport& report);

  /// Needs no voxels.
  Estimate estimate(const PreparedVolume& scan) const;
  int64_t working_bytes() const;
  void release_working_memory() { backend_.executor->release_working_memory(); }

  const Model& model() const { return model_; }
  const PredictorOptions& options() const { return options_; }
  std::string backend_name() const { return backend_.executor->name(); }
  const std::vector<std::string>& warnings() const { return backend_.warnings; }

 private:
  /// Runs `attempt` inside InferenceMode with the device that is to hold the sums, and again
  /// with the host if that device runs out of memory. `bytes` is for the sums and the results.
  RunReport run_placed(const NetworkInput& input, const TileGrid& grid, int64_t bytes,
                       const std::function<void(at::Device)>& attempt);

  /// Adds all tiles, layer by layer along the first axis. After every layers_at_once(),
  /// `on_layer` may read the planes that have become final and the one before them.
  void sweep(const NetworkInput& input, const TileGrid& grid, const FoldGroups& groups,
             const Request& request, at::Device sums_device,
             const std::function<void(FoldSums&, int64_t final_planes)>& on_layer);

  at::Tensor logits_of(const std::vector<size_t>& folds, const NetworkInput& input,
                       const Request& request, RunReport& report);

  /// More than one where a layer has too few tiles to keep the executor busy.
  int64_t layers_at_once(const TileGrid& grid) const;
  Accumulator::RingShape ring_shape(const TileGrid& grid) const;
  int64_t ring_bytes(const TileGrid& grid) const;

  TensorPrediction segment_streaming(const PreparedVolume& scan, const FoldGroups& groups,
                                     const Request& request);
  /// For resampling that cannot stream: holds all logits on both grids.
  TensorPrediction segment_whole(const PreparedVolume& scan, const FoldGroups& groups,
                                 const Request& request);
  TensorPrediction finish_whole(const PreparedVolume& scan, const at::Tensor& logits,
                                const Request& request) const;

  Model model_;
  PredictorOptions options_;
  BackendParts backend_;
  std::vector<Mirror> mirrors_;
  double network_seconds_ = 0;  ///< Of the current run.
};

}  // namespace tileseg
