#include "window/sliding_window.h"

#include <c10/core/InferenceMode.h>
#include <c10/util/accumulate.h>

#include <chrono>

#include "support/tensors.h"
#include "window/hand_off.h"
#include "window/tile_input.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// The thread's LibTorch state during a run: no autograd, and none of the caller's autocast.
struct RunMode {
  c10::InferenceMode inference;
  c10::impl::ExcludeDispatchKeyGuard no_autocast{c10::autocast_dispatch_keyset};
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

SlidingWindow::SlidingWindow(Model model, const PredictorOptions& options, BackendParts backend)
    : model_(std::move(model)),
      options_(options),
      backend_(std::move(backend)),
      mirrors_(mirror_combinations(options.mirror ? model_.pipeline().mirror_axes
                                                  : std::vector<int>())) {}

int64_t SlidingWindow::summed_channels() const {
  const int64_t features = backend_.executor->summed_features();
  return features > 0 ? features : model_.output_channels();
}

int64_t SlidingWindow::ring_bytes(const TileGrid& grid) const {
  return c10::multiply_integers(Accumulator::ring_shape(grid, summed_channels())) * kFloatBytes;
}

int64_t SlidingWindow::working_bytes() const {
  return backend_.executor->device().is_cpu()
             ? backend_.executor->tile_bytes()
             : model_.output_channels() * voxel_count(model_.network().patch) * kFloatBytes;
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

RunReport SlidingWindow::run_placed(const TileGrid& grid, int64_t result_bytes,
                                    const std::function<void(at::Device)>& attempt) {
  const RunMode mode;
  const MemoryNeeds needs{backend_.executor->tile_bytes(), ring_bytes(grid) + result_bytes};
  RunReport report;
  report.tiles = grid.tile_count();
  report.sums = place_sums(options_.memory_policy, needs, backend_.free_device_bytes());
  network_seconds_ = 0;
  while (true) {
    try {
      attempt(report.sums == MemoryPolicy::kDevice ? backend_.executor->device() : at::kCPU);
      report.network_seconds = network_seconds_;
      return report;
    } catch (const c10::Error& error) {
      if (!is_out_of_memory(error)) throw;
      if (report.sums == MemoryPolicy::kHost) {
        throw ComputeError("a tile does not fit on " + backend_.executor->device().str() +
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
  Accumulator sums(grid, summed_channels(), sums_device);
  // Where features are summed, the logits of the two planes that were last asked for.
  std::array<std::pair<int64_t, at::Tensor>, 2> recent{{{-1, {}}, {-1, {}}}};
  const LogitPlanes planes = [&](int64_t z) {
    if (backend_.executor->summed_features() == 0) return sums.image_plane(z);
    auto& [held, logits] = recent[z % 2];
    if (held < 0)
      logits = allocate_tensor({grid.image[1], grid.image[2], model_.output_channels()}, at::kFloat,
                               sums_device);
    if (std::exchange(held, z) != z) backend_.executor->apply_head(sums.image_plane(z), logits);
    return logits;
  };
  Buffer<float> tile_input(model_.network().input_channels * voxel_count(grid.patch));
  Tile tile;
  tile.input = tile_input.data();
  tile.mirrors = mirrors_;
  tile.before_pass = [&] {
    if (request.should_stop && request.should_stop()) throw Cancelled();
  };
  int64_t tiles_done = 0;
  const auto report_progress = [&] {
    if (request.on_progress) request.on_progress(tiles_done, grid.tile_count());
  };

  report_progress();
  const auto& [along_z, along_y, along_x] = grid.axes;
  for (size_t z = 0; z < along_z.starts.size(); ++z) {
    sums.begin_layer(along_z.starts[z]);
    for (size_t y = 0; y < along_y.starts.size(); ++y) {
      for (size_t x = 0; x < along_x.starts.size(); ++x) {
        tile.origin = {along_z.starts[z], along_y.starts[y], along_x.starts[x]};
        tile.weights = {along_z.weights[z], along_y.weights[y], along_x.weights[x]};
        gather_tile(input, model_.pipeline(), grid, tile.origin, tile_input.data());
        const auto start = std::chrono::steady_clock::now();
        backend_.executor->add_tile(tile, sums);
        network_seconds_ +=
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        ++tiles_done;
        report_progress();
      }
    }
    // Only an image with a single layer is padded, so starts are the image's planes here.
    on_layer(planes, z + 1 < along_z.starts.size() ? along_z.starts[z + 1] : grid.image[0]);
  }
}

TensorPrediction SlidingWindow::segment(const PreparedVolume& scan, const Request& request) {
  if (!scan.back_to_scan.is_local()) return segment_whole(scan, request);
  const TileGrid grid(scan.input.image.shape, model_.network().patch, options_.step_size);
  TensorPrediction prediction;
  const RunReport report =
      run_placed(grid, LabelStream::bytes_needed(scan, request), [&](at::Device device) {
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
  report = run_placed(grid, classes * voxel_count(shape) * kFloatBytes, [&](at::Device device) {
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
