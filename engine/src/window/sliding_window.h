// The loop over tiles, the placement of its sums, and the fallback when the device is full.
#pragma once

#include "window/label_stream.h"
#include "window/memory_plan.h"

namespace tileseg {

/// What a SlidingWindow runs on.
struct BackendParts {
  std::unique_ptr<TileExecutor> executor;
  FinisherFactory make_finisher;
  /// Whether sums on the host are finished row by row, without planes of temporaries.
  bool finishes_by_rows = false;
  /// Device memory that a run could use now, in bytes.
  std::function<int64_t()> free_device_bytes;
  /// Returns what LibTorch has cached to the driver, from which cuDNN and cuBLAS allocate.
  std::function<void()> release_cached_memory;
};

class SlidingWindow {
 public:
  SlidingWindow(Model model, const PredictorOptions& options, BackendParts backend);

  TensorPrediction segment(const PreparedVolume& scan, const Request& request);
  /// (class, z, y, x) on the input's grid.
  at::Tensor logits(const NetworkInput& input, const Request& request, RunReport& report);

  /// Needs no voxels.
  Estimate estimate(const PreparedVolume& scan) const;
  int64_t working_bytes() const;

  const Model& model() const { return model_; }
  const PredictorOptions& options() const { return options_; }
  std::string backend_name() const { return backend_.executor->name(); }

 private:
  /// Runs `attempt` inside InferenceMode with the device that is to hold the sums, and again
  /// with the host if that device runs out of memory.
  RunReport run_placed(const TileGrid& grid, int64_t result_bytes,
                       const std::function<void(at::Device)>& attempt);

  /// Adds all tiles, layer by layer along the first axis. After each layer, `on_layer` may read
  /// the planes that have become final and the one before them.
  void sweep(const NetworkInput& input, const TileGrid& grid, const Request& request,
             at::Device sums_device,
             const std::function<void(const LogitPlanes&, int64_t final_planes)>& on_layer);

  int64_t summed_channels() const;
  int64_t ring_bytes(const TileGrid& grid) const;

  /// For resampling that cannot stream: holds all logits on both grids.
  TensorPrediction segment_whole(const PreparedVolume& scan, const Request& request);

  Model model_;
  PredictorOptions options_;
  BackendParts backend_;
  std::vector<Mirror> mirrors_;
  double network_seconds_ = 0;  ///< Of the current run.
};

}  // namespace tileseg
