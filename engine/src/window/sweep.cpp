#include "window/sweep.h"

#include <algorithm>
#include <chrono>

#include "support/parallel.h"
#include "window/tile_input.h"

namespace tileseg {
namespace {

/// Tiles count along x first, then y, then z.
void place_tile(const TileGrid& grid, const PassSchedule& schedule, int64_t index, Tile& tile) {
  Shape indices{};
  for (int axis = 2; axis >= 0; --axis) {
    const AxisTiles& along = grid.axes[axis];
    indices[axis] = index % std::ssize(along.starts);
    tile.origin[axis] = along.starts[indices[axis]];
    tile.weights[axis] = along.weights[indices[axis]];
    indices[axis] += along.left_out;
    index /= std::ssize(along.starts);
  }
  tile.passes = schedule.of_tile(indices);
}

/// Several layers run together where one has too few tiles to keep the executor busy.
int64_t layers_at_once(const TileExecutor& executor, const TileGrid& grid) {
  const int64_t batch = executor.tiles_at_once();
  const int64_t tiles_in_layer = grid.tile_count() / std::ssize(grid.axes[0].starts);
  // With two batches, the second hides the first one's transfer.
  return batch == 1 ? 1 : ceil_div(2 * batch, tiles_in_layer);
}

}  // namespace

TileGrid tiles_of(const PreparedVolume& scan, const PredictorOptions& options) {
  const Shape& shape = scan.input.image.shape;
  const Excerpt excerpt = scan.excerpt.value_or(Excerpt{shape});
  TileGrid grid(excerpt.whole, scan.model.network().patch, options);
  grid.narrow_to({excerpt.origin, shape});
  return grid;
}

Accumulator::RingShape ring_shape(const TileExecutor& executor, const TileGrid& grid,
                                  int64_t classes) {
  const int64_t features = executor.summed_features();
  return Accumulator::ring_shape(grid, layers_at_once(executor, grid),
                                 features > 0 ? features : classes);
}

int64_t ring_bytes(const TileExecutor& executor, const TileGrid& grid, int64_t classes) {
  return Array::product(ring_shape(executor, grid, classes)) * int64_t{sizeof(float)};
}

void sweep(const Run& run, const NetworkInput& input, const TileGrid& grid,
           const FoldGroups& groups, Place place, RunReport& report, const PlaneReader& read) {
  TileExecutor& executor = *run.backend.executor;
  const Request& request = run.request;
  TileSource source(run, input, grid, place);
  FoldSums sums(run, grid, groups.size(), ring_shape(executor, grid, run.model.output_channels()),
                place);
  const PassSchedule schedule = schedule_of(run.model, run.options);
  std::atomic<int64_t> skipped_passes = 0;
  const RunScope scope(executor);

  const auto stop_if_asked = [&] {
    if (!request.should_stop) return;
    run.runtime.call_back([&] {
      if (request.should_stop()) throw Cancelled();
    });
  };
  Tile tile{.before_pass = stop_if_asked, .skipped_passes = &skipped_passes};
  int64_t added = 0;
  const auto report_progress = [&] {
    if (!request.on_progress || added % std::ssize(groups) != 0) return;
    run.runtime.call_back(
        [&] { request.on_progress(added / std::ssize(groups), grid.tile_count()); });
  };
  const auto add_tiles = [&](int64_t begin, int64_t end, size_t group) {
    const Accumulator& target = sums.accumulator(group);
    for (int64_t index = begin; index < end; ++index) {
      place_tile(grid, schedule, index, tile);
      std::erase_if(tile.passes, [&](const Pass& pass) {
        return std::ranges::count(groups[group], pass.fold) == 0;
      });
      report.passes += std::ssize(tile.passes);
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
    const int64_t end = std::min(layer + layers_at_once(executor, grid), std::ssize(starts));
    for (size_t group = 0; group < groups.size(); ++group) {
      sums.accumulator(group).clear_until(starts[end - 1] + grid.patch[0]);
      const auto start = std::chrono::steady_clock::now();
      add_tiles(layer * tiles_in_layer, end * tiles_in_layer, group);
      report.network_seconds +=
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    layer = end;
    // Only an image with a single layer is padded, so starts are the image's planes here.
    read(sums, end < std::ssize(starts) ? starts[end] : grid.image[0]);
  }
  report.passes -= skipped_passes;
}

}  // namespace tileseg
