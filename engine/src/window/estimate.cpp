#include "window/estimate.h"

#include <algorithm>

#include "support/parallel.h"
#include "window/label_stream.h"
#include "window/sweep.h"

namespace tileseg {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

/// A finisher that works by rows takes a row of logits for each thread, in whole huge pages.
int64_t row_scratch_bytes(int64_t width, int64_t classes) {
  constexpr int64_t kHugePage = int64_t{2} << 20U;
  constexpr int64_t kPadding = 8192;
  const int64_t row = (width + 2) * classes * kFloatBytes + kPadding;
  return ceil_div(thread_count() * row, kHugePage) * kHugePage;
}

}  // namespace

Estimate estimate_case(const Model& model, const PreparedVolume& scan,
                       const PredictorOptions& options, const BackendParts& backend) {
  const Network& network = model.network();
  const TileGrid grid = tiles_of(scan, options);
  const int64_t ring = ring_bytes(*backend.executor, grid, model.output_channels());
  // The sums count even for a GPU, which may fall back to the host.
  const int64_t class_bytes = model.output_channels() * kFloatBytes;
  const int64_t sweeping = ring + 2 * grid.image[1] * grid.image[2] * class_bytes +
                           network.input_channels * voxel_count(network.patch) * kFloatBytes;

  const int64_t plane_bytes = scan.crop.shape[1] * scan.crop.shape[2] * class_bytes;
  const int64_t handed_off = voxel_count(scan.scan_shape) * int64_t{sizeof(int16_t)};
  const int64_t by_rows =
      handed_off +
      row_scratch_bytes(std::max(grid.image[2], scan.crop.shape[2]), model.output_channels());
  const int64_t labelling =
      backend.finishes_by_rows ? by_rows : LabelStream::bytes_needed(scan, {});
  int64_t bytes = labelling + std::max(sweeping, handed_off);
  const auto folds = static_cast<int64_t>(model.fold_count());
  int64_t for_folds =
      folds == 1 ? handed_off : (folds - 1) * ring + folds * (labelling + handed_off);
  if (!scan.back_to_scan.is_local()) {
    const int64_t logits = voxel_count(grid.image) * class_bytes;
    const int64_t resampled = voxel_count(scan.crop.shape) * class_bytes + 2 * plane_bytes;
    for_folds = logits + folds * handed_off;
    bytes = logits + std::max({sweeping, logits,
                               resampled + std::max(resampling_bytes(scan.back_to_scan),
                                                    labelling + handed_off)});
  }
  return {.tiles = grid.tile_count(),
          .passes = grid.tile_count() * schedule_of(model, options).count(),
          .preparing_bytes = preparing_bytes(scan),
          .predicting_bytes = input_bytes(scan) + bytes,
          .probability_bytes = 2 * plane_bytes,
          .fold_label_bytes = for_folds};
}

int64_t host_working_bytes(const Model& model, const TileExecutor& executor) {
  if (executor.place().is_host()) return executor.tile_bytes();
  return std::max(model.output_channels() * voxel_count(model.network().patch) * kFloatBytes,
                  executor.transfer_bytes());
}

}  // namespace tileseg
