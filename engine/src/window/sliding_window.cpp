#include "window/sliding_window.h"

#include <c10/util/accumulate.h>

#include <chrono>

#include "support/device_errors.h"
#include "support/parallel.h"
#include "support/tensors.h"
#include "window/hand_off.h"
#include "window/run_mode.h"
#include "window/split_executor.h"
#include "window/tile_input.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// Tiles count along x first, then y, then z.
void place_tile(const TileGrid& grid, int64_t index, Tile& tile) {
  for (int axis = 2; axis >= 0; --axis) {
    const AxisTiles& along = grid.axes[axis];
    tile.origin[axis] = along.starts[index % std::ssize(along.starts)];
    tile.weights[axis] = along.weights[index % std::ssize(along.starts)];
    index /= std::ssize(along.starts);
  }
}

[[noreturn]] void throw_tile_does_not_fit(at::Device device, const DeviceRoom& room,
                                          const c10::Error& error) {
  std::string cause = error.what_without_backtrace();
  if (cause.find(kNoEngine) != std::string::npos) {
    cause += c10::str(" (", room.free / 1'000'000, " MB were free; if that is plenty, cuDNN is ",
                      "incomplete or does not support this GPU, which `tileseg doctor` shows)");
  }
  throw DeviceError("a tile does not fit on " + device.str() +
                    " even with the sums on the host: " + cause);
}

/// What a finisher that works by rows takes: a row of logits for each thread, in whole huge pages.
int64_t row_scratch_bytes(int64_t width, int64_t classes) {
  constexpr int64_t kHugePage = int64_t{2} << 20U;
  constexpr int64_t kPadding = 8192;
  const int64_t row = (width + 2) * classes * kFloatBytes + kPadding;
  return ceil_div(thread_count() * row, kHugePage) * kHugePage;
}

void check_targets(const PreparedVolume& scan, const Request& request) {
  const auto check = [](const std::string& name, int64_t found, int64_t expected) {
    if (found == 0 || found == expected) return;
    throw OptionError("the request's " + name + " has room for " + std::to_string(found) +
                      " values, but the result has " + std::to_string(expected));
  };
  const int64_t voxels = voxel_count(scan.scan_shape);
  check("labels_target", std::ssize(request.labels_target), voxels);
  check("probabilities_target", std::ssize(request.probabilities_target),
        request.probabilities ? scan.model.output_channels() * voxels : 0);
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
  return std::max(model_.output_channels() * voxel_count(model_.network().patch) * kFloatBytes,
                  executor.transfer_bytes());
}

Estimate SlidingWindow::estimate(const PreparedVolume& scan) const {
  const Network& network = model_.network();
  const TileGrid grid(scan.input.image.shape, network.patch, options_);
  // The sums count even for a GPU, which may fall back to the host.
  const int64_t class_bytes = model_.output_channels() * kFloatBytes;
  const int64_t sweeping = ring_bytes(grid) + 2 * grid.image[1] * grid.image[2] * class_bytes +
                           network.input_channels * voxel_count(network.patch) * kFloatBytes;

  const int64_t plane_bytes = scan.crop.shape[1] * scan.crop.shape[2] * class_bytes;
  const int64_t handed_off = voxel_count(scan.scan_shape) * int64_t{sizeof(int16_t)};
  const int64_t by_rows =
      handed_off +
      row_scratch_bytes(std::max(grid.image[2], scan.crop.shape[2]), model_.output_channels());
  const int64_t labelling =
      backend_.finishes_by_rows ? by_rows : LabelStream::bytes_needed(scan, {});
  int64_t bytes = labelling + std::max(sweeping, handed_off);
  const auto folds = static_cast<int64_t>(model_.fold_count());
  int64_t for_folds =
      folds == 1 ? handed_off : (folds - 1) * ring_bytes(grid) + folds * (labelling + handed_off);
  if (!scan.back_to_scan.is_local()) {
    const int64_t logits = voxel_count(grid.image) * class_bytes;
    const int64_t resampled = voxel_count(scan.crop.shape) * class_bytes + 2 * plane_bytes;
    for_folds = logits + folds * handed_off;
    bytes = logits + std::max({sweeping, logits,
                               resampled + std::max(resampling_bytes(scan.back_to_scan),
                                                    labelling + handed_off)});
  }
  return {.tiles = grid.tile_count(),
          .passes = grid.tile_count() * folds * std::ssize(mirrors_),
          .preparing_bytes = preparing_bytes(scan),
          .predicting_bytes = input_bytes(scan) + bytes,
          .probability_bytes = 2 * plane_bytes,
          .fold_label_bytes = for_folds};
}

RunReport SlidingWindow::run_placed(const NetworkInput& input, const TileGrid& grid, int64_t bytes,
                                    const std::function<void(at::Device)>& attempt) {
  const RunMode mode;
  const TileExecutor& executor = *backend_.executor;
  const int64_t input_bytes = executor.reads_resident_input() ? TileSource::device_bytes(input) : 0;
  const MemoryNeeds needs{executor.tile_bytes(), input_bytes + bytes, executor.transfer_bytes()};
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
      if (report.sums == MemoryPolicy::kHost)
        throw_tile_does_not_fit(executor.device(), room, error);
    }
    backend_.release_cached_memory();
    report.sums = MemoryPolicy::kHost;
    report.fell_back_to_host = true;
  }
}

void SlidingWindow::sweep(const NetworkInput& input, const TileGrid& grid, const FoldGroups& groups,
                          const Request& request, at::Device sums_device,
                          const std::function<void(FoldSums&, int64_t)>& on_layer) {
  TileExecutor& executor = *backend_.executor;
  TileSource source(input, model_.pipeline(), grid,
                    executor.reads_resident_input() ? sums_device : at::kCPU);
  FoldSums sums(executor, grid, model_.output_channels(), groups.size(), ring_shape(grid),
                sums_device);
  const RunScope scope(executor);

  Tile tile{.mirrors = mirrors_, .before_pass = [&] {
              const CallbackMode mode;
              if (request.should_stop && request.should_stop()) throw Cancelled();
            }};
  int64_t added = 0;
  const auto report_progress = [&] {
    const CallbackMode mode;
    if (request.on_progress && added % std::ssize(groups) == 0)
      request.on_progress(added / std::ssize(groups), grid.tile_count());
  };
  const auto add_tiles = [&](int64_t begin, int64_t end, const Accumulator& target) {
    for (int64_t index = begin; index < end; ++index) {
      place_tile(grid, index, tile);
      source.fill(tile);
      executor.add_tile(tile, target);
      if (index + 1 == end) executor.flush(target);
      ++added;
      report_progress();
    }
  };

  report_progress();
  const std::vector<int64_t>& starts = grid.axes[0].starts;
  const int64_t tiles_in_layer = grid.tile_count() / std::ssize(starts);
  for (int64_t layer = 0; layer < std::ssize(starts);) {
    const int64_t end = std::min(layer + layers_at_once(grid), std::ssize(starts));
    for (size_t group = 0; group < groups.size(); ++group) {
      sums.accumulator(group).clear_until(starts[end - 1] + grid.patch[0]);
      tile.folds = groups[group];
      const auto start = std::chrono::steady_clock::now();
      add_tiles(layer * tiles_in_layer, end * tiles_in_layer, sums.accumulator(group));
      network_seconds_ +=
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    layer = end;
    // Only an image with a single layer is padded, so starts are the image's planes here.
    on_layer(sums, end < std::ssize(starts) ? starts[end] : grid.image[0]);
  }
}

TensorPrediction SlidingWindow::segment(const PreparedVolume& scan, const Request& request) {
  check_targets(scan, request);
  const FoldGroups groups = group_folds(model_.fold_count(), request.fold_labels);
  return scan.back_to_scan.is_local() ? segment_streaming(scan, groups, request)
                                      : segment_whole(scan, groups, request);
}

TensorPrediction SlidingWindow::segment_streaming(const PreparedVolume& scan,
                                                  const FoldGroups& groups,
                                                  const Request& request) {
  const TileGrid grid(scan.input.image.shape, model_.network().patch, options_);
  const Request labels_only;
  const size_t folds_apart = groups.size() > 1 ? groups.size() : 0;
  const int64_t bytes =
      std::ssize(groups) * ring_bytes(grid) + LabelStream::bytes_needed(scan, request) +
      static_cast<int64_t>(folds_apart) * LabelStream::bytes_needed(scan, labels_only);
  TensorPrediction prediction;
  const RunReport report = run_placed(scan.input, grid, bytes, [&](at::Device device) {
    LabelStream stream(scan, scan.back_to_scan, request, backend_.make_finisher, device);
    std::vector<LabelStream> of_folds;
    of_folds.reserve(folds_apart);
    while (of_folds.size() < folds_apart)
      of_folds.emplace_back(scan, scan.back_to_scan, labels_only, backend_.make_finisher, device);
    sweep(scan.input, grid, groups, request, device, [&](FoldSums& sums, int64_t final_planes) {
      stream.advance([&](int64_t z) { return sums.logits(z); }, final_planes);
      for (size_t fold = 0; fold < folds_apart; ++fold) {
        of_folds[fold].advance([&](int64_t z) { return sums.group_logits(fold, z); }, final_planes);
      }
    });
    std::vector<at::Tensor> fold_labels;
    fold_labels.reserve(folds_apart);
    for (const LabelStream& of_fold : of_folds) fold_labels.push_back(of_fold.results().labels);
    prediction = stream.results();
    if (folds_apart > 0) prediction.fold_labels = fold_labels;
  });
  prediction.report = report;
  return prediction;
}

at::Tensor SlidingWindow::logits(const NetworkInput& input, const Request& request,
                                 RunReport& report) {
  return logits_of(group_folds(model_.fold_count(), false)[0], input, request, report);
}

at::Tensor SlidingWindow::logits_of(const std::vector<size_t>& folds, const NetworkInput& input,
                                    const Request& request, RunReport& report) {
  const Shape& shape = input.image.shape;
  const int64_t classes = model_.output_channels();
  const TileGrid grid(shape, model_.network().patch, options_);
  const int64_t bytes = ring_bytes(grid) + classes * voxel_count(shape) * kFloatBytes;
  at::Tensor result;
  report = run_placed(input, grid, bytes, [&](at::Device device) {
    const at::Tensor whole =
        allocate_tensor({classes, shape[0], shape[1], shape[2]}, at::kFloat, device);
    int64_t z = 0;
    sweep(input, grid, {folds}, request, device, [&](FoldSums& sums, int64_t final_planes) {
      const at::Tensor finite = allocate_tensor({}, at::kBool, device).fill_(true);
      for (; z < final_planes; ++z) {
        finite.mul_(sums.logits(z).isfinite().all());
        whole.select(1, z).copy_(sums.logits(z).permute({2, 0, 1}));
      }
      if (!finite.item<bool>()) throw_non_finite_logits();
    });
    result = hand_off(whole);
  });
  return result;
}

TensorPrediction SlidingWindow::segment_whole(const PreparedVolume& scan, const FoldGroups& groups,
                                              const Request& request) {
  RunReport report;
  at::Tensor sum;
  std::vector<at::Tensor> fold_labels;
  for (const std::vector<size_t>& folds : groups) {
    const RunReport earlier = report;
    const at::Tensor logits = logits_of(folds, scan.input, request, report);
    report.network_seconds += earlier.network_seconds;
    report.fell_back_to_host = report.fell_back_to_host || earlier.fell_back_to_host;
    if (groups.size() > 1) fold_labels.push_back(finish_whole(scan, logits, {}).labels);
    sum = sum.defined() ? sum.add_(logits) : logits;
  }
  TensorPrediction prediction = finish_whole(scan, sum.div_(std::ssize(groups)), request);
  prediction.report = report;
  if (groups.size() > 1) prediction.fold_labels = fold_labels;
  return prediction;
}

TensorPrediction SlidingWindow::finish_whole(const PreparedVolume& scan, const at::Tensor& logits,
                                             const Request& request) const {
  const RunMode mode;
  const Shape& shape = scan.crop.shape;
  const at::Tensor on_scan_grid =
      allocate_tensor({logits.size(0), shape[0], shape[1], shape[2]}, at::kFloat, at::kCPU);
  for (int64_t channel = 0; channel < logits.size(0); ++channel) {
    resample(scan.back_to_scan, adopt_tensor<float>(logits[channel]),
             on_scan_grid[channel].mutable_data_ptr<float>());
  }
  const ResamplePlan identity = ResamplePlan::identity(shape);
  LabelStream stream(scan, identity, request, backend_.make_finisher, at::kCPU);
  stream.advance(
      [&](int64_t z) { return on_scan_grid.select(1, z).permute({1, 2, 0}).contiguous(); },
      shape[0]);
  return stream.results();
}

}  // namespace tileseg
