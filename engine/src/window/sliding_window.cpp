#include "window/sliding_window.h"

#include <c10/util/accumulate.h>

#include <chrono>
#include <numeric>

#include "support/parallel.h"
#include "support/tensors.h"
#include "window/hand_off.h"
#include "window/run_mode.h"
#include "window/split_executor.h"
#include "window/tile_input.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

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

/// Tiles count along x first, then y, then z.
void place_tile(const TileGrid& grid, int64_t index, Tile& tile) {
  for (int axis = 2; axis >= 0; --axis) {
    const AxisTiles& along = grid.axes[axis];
    tile.origin[axis] = along.starts[index % std::ssize(along.starts)];
    tile.weights[axis] = along.weights[index % std::ssize(along.starts)];
    index /= std::ssize(along.starts);
  }
}

/// The sums over some folds, and their final planes as logits.
class FoldSums {
 public:
  FoldSums(TileExecutor& executor, const Model& model, const TileGrid& grid,
           const Accumulator::RingShape& shape, at::Device device)
      : executor_(executor), grid_(grid), classes_(model.output_channels()), sums_(shape, device) {}

  Accumulator& accumulator() { return sums_; }

  /// It stays valid while a neighbouring plane is asked for.
  at::Tensor logits(int64_t z) {
    at::Tensor plane = sums_.image_plane(grid_, z);
    if (executor_.summed_features() == 0) return plane;
    auto& [held, logits] = recent_[z % 2];
    if (held < 0)
      logits =
          allocate_tensor({plane.size(0), plane.size(1), classes_}, at::kFloat, plane.device());
    if (std::exchange(held, z) != z) executor_.apply_head(plane, logits);
    return logits;
  }

 private:
  TileExecutor& executor_;
  const TileGrid& grid_;
  int64_t classes_;
  Accumulator sums_;
  /// Where features are summed, the logits of the two planes that were last asked for.
  std::array<std::pair<int64_t, at::Tensor>, 2> recent_{{{-1, {}}, {-1, {}}}};
};

/// CUDA's libraries report a failed allocation of their own as an ordinary error.
bool is_out_of_memory(const c10::Error& error) {
  const std::string_view text = error.what_without_backtrace();
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         std::ranges::any_of(
             std::array{"_STATUS_ALLOC_FAILED", "_DEVICE_ALLOCATION_FAILED",
                        "CUDA error: out of memory"},
             [&](const char* mark) { return text.find(mark) != std::string_view::npos; });
}

}  // namespace

std::vector<Mirror> mirrors_of(const Model& model, const PredictorOptions& options) {
  return mirror_combinations(options.mirror ? model.pipeline().mirror_axes : std::vector<int>());
}

SlidingWindow::SlidingWindow(Model model, const PredictorOptions& options, BackendParts backend)
    : model_(std::move(model)),
      options_(options),
      backend_(std::move(backend)),
      mirrors_(mirrors_of(model_, options)) {}

SlidingWindow SlidingWindow::split_between(std::span<SlidingWindow* const> windows) {
  std::vector<TileExecutor*> replicas;
  for (const SlidingWindow* window : windows) replicas.push_back(window->backend_.executor.get());
  SlidingWindow together = *windows.front();
  together.backend_.executor = make_split_executor(together.model_, std::move(replicas));
  return together;
}

bool SlidingWindow::runs_like(const SlidingWindow& other) const {
  return backend_name() == other.backend_name() && mirrors_ == other.mirrors_ &&
         backend_.executor->device().type() == other.backend_.executor->device().type();
}

ResampleWhen SlidingWindow::resample_when() const {
  return backend_.executor->reads_resident_input() && options_.memory_policy != MemoryPolicy::kHost
             ? ResampleWhen::kLater
             : ResampleWhen::kNow;
}

int64_t SlidingWindow::layers_at_once(const TileGrid& grid) const {
  const int64_t batch = backend_.executor->tiles_at_once();
  const int64_t tiles_in_layer = grid.tile_count() / std::ssize(grid.axes[0].starts);
  // With two batches, the second hides the first one's transfer.
  return batch == 1 ? 1 : ceil_div(2 * batch, tiles_in_layer);
}

Accumulator::RingShape SlidingWindow::ring_shape(const TileGrid& grid) const {
  const int64_t features = backend_.executor->summed_features();
  return Accumulator::ring_shape(grid, layers_at_once(grid),
                                 features > 0 ? features : model_.output_channels());
}

int64_t SlidingWindow::ring_bytes(const TileGrid& grid) const {
  return c10::multiply_integers(ring_shape(grid)) * kFloatBytes;
}

int64_t SlidingWindow::working_bytes() const {
  const TileExecutor& executor = *backend_.executor;
  if (executor.device().is_cpu()) return executor.tile_bytes();
  // LibTorch rounds pinned memory up to a power of two.
  return std::max(model_.output_channels() * voxel_count(model_.network().patch) * kFloatBytes,
                  2 * executor.transfer_bytes());
}

Estimate SlidingWindow::estimate(const PreparedVolume& scan) const {
  const Network& network = model_.network();
  const TileGrid grid(scan.input.image.shape, network.patch, options_.step_size);
  // The sums count even for a GPU, which may fall back to the host.
  const int64_t class_bytes = model_.output_channels() * kFloatBytes;
  const int64_t sweeping = ring_bytes(grid) + 2 * grid.image[1] * grid.image[2] * class_bytes +
                           network.input_channels * voxel_count(network.patch) * kFloatBytes;

  const int64_t plane_bytes = scan.crop.shape[1] * scan.crop.shape[2] * class_bytes;
  const int64_t handed_off = voxel_count(scan.scan_shape) * int64_t{sizeof(int16_t)};
  const int64_t labelling =
      backend_.finishes_by_rows ? handed_off : LabelStream::bytes_needed(scan, {});
  int64_t bytes = labelling + std::max(sweeping, handed_off);
  if (!scan.back_to_scan.is_local()) {
    const int64_t logits = voxel_count(grid.image) * class_bytes;
    const int64_t resampled = voxel_count(scan.crop.shape) * class_bytes + 2 * plane_bytes;
    bytes = logits + std::max({sweeping, logits,
                               resampled + std::max(resampling_bytes(scan.back_to_scan),
                                                    labelling + handed_off)});
  }
  return {.tiles = grid.tile_count(),
          .passes = grid.tile_count() * std::ssize(model_.folds()) * std::ssize(mirrors_),
          .preparing_bytes = preparing_bytes(scan),
          .predicting_bytes = input_bytes(scan) + bytes,
          .probability_bytes = 2 * plane_bytes};
}

RunReport SlidingWindow::run_placed(const NetworkInput& input, const TileGrid& grid,
                                    int64_t result_bytes,
                                    const std::function<void(at::Device)>& attempt) {
  const RunMode mode;
  const TileExecutor& executor = *backend_.executor;
  const int64_t input_bytes = executor.reads_resident_input() ? TileSource::device_bytes(input) : 0;
  const MemoryNeeds needs{executor.tile_bytes(), input_bytes + ring_bytes(grid) + result_bytes,
                          executor.transfer_bytes()};
  const DeviceRoom room = backend_.device_room();
  RunReport report;
  report.tiles = grid.tile_count();
  report.sums = place_sums(options_.memory_policy, needs, room.free);
  network_seconds_ = 0;
  while (true) {
    try {
      const int64_t excess = needs.under(report.sums) - std::max<int64_t>(0, room.allowed);
      TORCH_CHECK_WITH(OutOfMemoryError, excess <= 0, "it needs ", excess / 1'000'000 + 1,
                       " MB more than the limit allows");
      attempt(report.sums == MemoryPolicy::kDevice ? executor.device() : at::kCPU);
      report.network_seconds = network_seconds_;
      return report;
    } catch (const c10::Error& error) {
      if (!is_out_of_memory(error)) throw;
      if (report.sums == MemoryPolicy::kHost) {
        throw DeviceError("a tile does not fit on " + executor.device().str() +
                          " even with the sums on the host: " + error.what_without_backtrace());
      }
    }
    backend_.release_cached_memory();
    report.sums = MemoryPolicy::kHost;
    report.fell_back_to_host = true;
  }
}

void SlidingWindow::sweep(const NetworkInput& input, const TileGrid& grid, const Request& request,
                          at::Device sums_device,
                          const std::function<void(const LogitPlanes&, int64_t)>& on_layer) {
  TileExecutor& executor = *backend_.executor;
  TileSource source(input, model_.pipeline(), grid,
                    executor.reads_resident_input() ? sums_device : at::kCPU);
  FoldSums sums(executor, model_, grid, ring_shape(grid), sums_device);
  std::vector<size_t> folds(model_.folds().size());
  std::iota(folds.begin(), folds.end(), 0);
  const RunScope scope(executor);

  Tile tile{.folds = folds, .mirrors = mirrors_, .before_pass = [&] {
              if (request.should_stop && request.should_stop()) throw Cancelled();
            }};
  const auto report_progress = [&](int64_t done) {
    if (request.on_progress) request.on_progress(done, grid.tile_count());
  };

  report_progress(0);
  const std::vector<int64_t>& starts = grid.axes[0].starts;
  const int64_t tiles_in_layer = grid.tile_count() / std::ssize(starts);
  for (int64_t layer = 0; layer < std::ssize(starts);) {
    const int64_t end = std::min(layer + layers_at_once(grid), std::ssize(starts));
    sums.accumulator().clear_until(starts[end - 1] + grid.patch[0]);
    const auto start = std::chrono::steady_clock::now();
    for (int64_t index = layer * tiles_in_layer; index < end * tiles_in_layer; ++index) {
      place_tile(grid, index, tile);
      source.fill(tile);
      executor.add_tile(tile, sums.accumulator());
      if (index + 1 == end * tiles_in_layer) executor.flush(sums.accumulator());
      report_progress(index + 1);
    }
    network_seconds_ +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    layer = end;
    // Only an image with a single layer is padded, so starts are the image's planes here.
    on_layer([&](int64_t z) { return sums.logits(z); },
             end < std::ssize(starts) ? starts[end] : grid.image[0]);
  }
}

TensorPrediction SlidingWindow::segment(const PreparedVolume& scan, const Request& request) {
  if (!scan.back_to_scan.is_local()) return segment_whole(scan, request);
  const TileGrid grid(scan.input.image.shape, model_.network().patch, options_.step_size);
  TensorPrediction prediction;
  const RunReport report = run_placed(
      scan.input, grid, LabelStream::bytes_needed(scan, request), [&](at::Device device) {
        LabelStream stream(scan, scan.back_to_scan, request, backend_.make_finisher, device);
        sweep(scan.input, grid, request, device,
              [&](const LogitPlanes& planes, int64_t count) { stream.advance(planes, count); });
        prediction = stream.results();
      });
  prediction.report = report;
  return prediction;
}

at::Tensor SlidingWindow::logits(const NetworkInput& input, const Request& request,
                                 RunReport& report) {
  const Shape& shape = input.image.shape;
  const int64_t classes = model_.output_channels();
  const TileGrid grid(shape, model_.network().patch, options_.step_size);
  at::Tensor result;
  report =
      run_placed(input, grid, classes * voxel_count(shape) * kFloatBytes, [&](at::Device device) {
        const at::Tensor whole =
            allocate_tensor({classes, shape[0], shape[1], shape[2]}, at::kFloat, device);
        int64_t z = 0;
        sweep(input, grid, request, device, [&](const LogitPlanes& planes, int64_t final_planes) {
          for (; z < final_planes; ++z) {
            if (!planes(z).isfinite().all().item<bool>()) throw_non_finite_logits();
            whole.select(1, z).copy_(planes(z).permute({2, 0, 1}));
          }
        });
        result = hand_off(whole);
      });
  return result;
}

TensorPrediction SlidingWindow::segment_whole(const PreparedVolume& scan, const Request& request) {
  RunReport report;
  const at::Tensor on_model_grid = logits(scan.input, request, report);
  const RunMode mode;
  const Shape& shape = scan.crop.shape;
  const at::Tensor on_scan_grid =
      allocate_tensor({on_model_grid.size(0), shape[0], shape[1], shape[2]}, at::kFloat, at::kCPU);
  for (int64_t channel = 0; channel < on_model_grid.size(0); ++channel) {
    resample(scan.back_to_scan, adopt_tensor<float>(on_model_grid[channel]),
             on_scan_grid[channel].mutable_data_ptr<float>());
  }
  const ResamplePlan identity = ResamplePlan::identity(shape);
  LabelStream stream(scan, identity, request, backend_.make_finisher, at::kCPU);
  stream.advance(
      [&](int64_t z) { return on_scan_grid.select(1, z).permute({1, 2, 0}).contiguous(); },
      shape[0]);
  TensorPrediction prediction = stream.results();
  prediction.report = report;
  return prediction;
}

}  // namespace tileseg
