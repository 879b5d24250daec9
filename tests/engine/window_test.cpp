// The pure parts: tiles, weights, the memory policy and the buffer plan.
#include "backends/buffer_plan.h"
#include "diagnosis/synthetic_model.h"
#include "support/checks.h"
#include "window/memory_plan.h"
#include "window/tile_grid.h"

namespace tileseg {
namespace {

TEST(TileGrid, SpreadsTilesEvenly) {
  EXPECT_THAT(tile_axis(110, 64, 0.5).starts, ElementsAre(0, 23, 46));
  EXPECT_THAT(tile_axis(64, 64, 0.5).starts, ElementsAre(0));
  EXPECT_THAT(tile_axis(129, 64, 1).starts, ElementsAre(0, 32, 65));  // 32.5 rounds to even
  EXPECT_THAT(tile_axis(131, 64, 1).starts, ElementsAre(0, 34, 67));  // and so does 33.5
  EXPECT_THAT(tile_axis(3, 1, 0.5).starts, ElementsAre(0, 1, 2));
}

TEST(TileGrid, PutsAnOddPaddingsExtraVoxelAtTheEnd) {
  const AxisTiles tiles = tile_axis(5, 8, 0.5);
  EXPECT_EQ(tiles.padding, 1);
  EXPECT_EQ(tiles.padded_size, 8);
}

TEST(TileGrid, WeightsAreGaussianSharesThatPeakAtHalfThePatch) {
  const AxisTiles tiles = tile_axis(12, 8, 0.5);
  // Voxel 6 lies 2 sigma after the first tile's peak (4), and 2 before the second's (8).
  EXPECT_FLOAT_EQ(tiles.weights[0][6], 0.5F);
  EXPECT_FLOAT_EQ(tiles.weights[0][5], 1 / (1 + std::exp(-4.0F)));
  EXPECT_FLOAT_EQ(tiles.weights[0][5] + tiles.weights[1][1], 1);
  EXPECT_FLOAT_EQ(tiles.weights[0][0], 1);
}

TEST(TileGrid, MirrorsEverySubsetOfTheAxes) {
  EXPECT_THAT(mirror_combinations(std::array{2, 0}),
              ElementsAre(Mirror{}, Mirror{false, false, true}, Mirror{true, false, false},
                          Mirror{true, false, true}));
}

TEST(MemoryPlan, AutoKeepsAMarginAndTheOthersAreObeyed) {
  EXPECT_EQ(place_sums(MemoryPolicy::kAuto, {300, 500}, 1000), MemoryPolicy::kDevice);
  EXPECT_EQ(place_sums(MemoryPolicy::kAuto, {300, 501}, 1000), MemoryPolicy::kHost);
  EXPECT_EQ(place_sums(MemoryPolicy::kAuto, {300, 501, 600}, 1000), MemoryPolicy::kDevice);
  EXPECT_EQ(place_sums(MemoryPolicy::kDevice, {300, 5000}, 1000), MemoryPolicy::kDevice);
  EXPECT_EQ(place_sums(MemoryPolicy::kHost, {1, 1}, 1000), MemoryPolicy::kHost);
}

TEST(BufferPlan, LiveTensorsNeverOverlapAndDeadOnesAreReused) {
  for (const bool residual : {false, true}) {
    const Network network = make_model({.patch = {16, 16, 16},
                                        .stages = {{.features = 4, .stride = {1, 1, 1}}, {8}, {16}},
                                        .residual = residual})
                                .network();
    const std::vector<ValueShape> values = infer_shapes(network);
    const auto size_of = [&](ValueId v) {
      return values[v].channels * voxel_count(values[v].shape);
    };
    const BufferPlan plan = plan_buffers(network, size_of);
    for (const auto& a : plan.slots) {
      for (const auto& b : plan.slots) {
        const bool together = a.first_layer <= b.last_layer && b.first_layer <= a.last_layer;
        const bool overlap = a.offset < b.offset + b.size && b.offset < a.offset + a.size;
        EXPECT_FALSE(a.value != b.value && together && overlap) << a.value << " and " << b.value;
      }
    }
    // The least possible: the skip, the upsampled tensor and the convolution of both.
    EXPECT_EQ(plan.arena_size, 3 * size_of(1));
  }
}

}  // namespace
}  // namespace tileseg
