// Surfaces whose measures follow from geometry. tests/judges compares with DeepMind's package.
#include <random>

#include "io/made_results.h"
#include "tools/evaluation/nearest_point.h"
#include "tools/evaluation/surface_areas.h"
#include "tools/evaluation/surface_distances.h"

namespace tileseg {
namespace {

using testing::AllOf;

TEST(CellAreas, AreThoseOfTheirPolygons) {
  const CellAreas areas = cell_areas({2, 3, 5});
  EXPECT_EQ(areas[0], 0);
  EXPECT_EQ(areas[255], 0);
  EXPECT_DOUBLE_EQ(areas[0b00001111], 15);
  EXPECT_DOUBLE_EQ(areas[0b00110011], 10);
  EXPECT_DOUBLE_EQ(areas[0b01010101], 6);
  EXPECT_DOUBLE_EQ(areas[0b00000011], 5 * std::hypot(1, 1.5));
  EXPECT_DOUBLE_EQ(areas[1], std::hypot(15, 10, 6) / 8);
  EXPECT_DOUBLE_EQ(areas[254], areas[1]);
}

TEST(NearestPoint, IsWhatASearchOfAllPointsFinds) {
  std::mt19937 random(7);  // NOLINT(*-msc32-c,*-msc51-cpp,*-random-generator-seed)
  const auto any_point = [&] {
    std::uniform_int_distribution<int32_t> along(0, 60);
    return GridPoint{along(random), along(random), along(random)};
  };
  for (const int count : {1, 16, 17, 500}) {
    std::vector<GridPoint> points(count);
    std::ranges::generate(points, any_point);
    NearestPoint nearest(points, {3, 0.5, 1});
    for (int query = 0; query < 200; ++query) {
      const GridPoint place = any_point();
      double least = INFINITY;
      for (const auto& [z, y, x] : points)
        least =
            std::min(least, std::hypot(3.0 * (z - place[0]), 0.5 * (y - place[1]), x - place[2]));
      EXPECT_NEAR(nearest.distance_from(place), least, 1e-12);
    }
  }
}

TEST(Surfaces, IgnoredVoxelsAndInnerBordersDoNotCount) {
  const LabelMap reference = label_map({2, 1, 5}, {1, 1, 2, 9, 0, 1, 2, 2, 9, 0});
  const LabelMap prediction = label_map({2, 1, 5}, {2, 1, 1, 1, 0, 1, 1, 1, 2, 0});
  const auto scores =
      compare_surfaces(reference, prediction, {1, 1, 1}, {{"both", {1, 2}}, {"one", {1}}}, 9, 0);
  EXPECT_EQ(scores[0].hd95, 0);
  EXPECT_EQ(scores[0].dice, 1);
  EXPECT_GT(scores[1].hd95, 0);
}

TEST(Surfaces, TablesStateWhatEmptyMasksGive) {
  const TemporaryFolder folder;
  const auto add = [&](const std::string& name, const std::vector<uint16_t>& reference,
                       const std::vector<uint16_t>& prediction) {
    write_mask(folder / "ref" / name, label_map({2, 1, 4}, reference), {.spacing = {10, 10, 10}});
    write_mask(folder / "pred" / name, label_map({2, 1, 4}, prediction), {.spacing = {10, 10, 10}});
  };
  add("empty.nii", {}, {});
  add("missed.nii", {1}, {});
  add("same.nii", {1}, {1});
  add("shifted.nii", {1}, {0, 0, 0, 1});
  EvaluateOptions options{folder / "ref", folder / "pred"};
  evaluate_masks(options);
  const std::string summary = read_file(folder / "pred/summary.json");
  options.surfaces = true;
  EXPECT_EQ(evaluate_masks(options).tables.size(), 2);
  EXPECT_EQ(read_file(folder / "pred/summary.json"), summary);
  EXPECT_THAT(read_file(folder / "pred/summary_cases.csv"),
              AllOf(HasSubstr("\n\"empty\",1,\"\",,,,,,,,0,0,,,1\n"),
                    HasSubstr("\n\"missed\",1,\"\",0,0,0,inf,inf,inf,inf,1,0,-1,1,1\n"),
                    HasSubstr("\n\"same\",1,\"\",1,1,1,0,0,0,0,1,1,0,0,1\n"),
                    HasSubstr("\n\"shifted\",1,\"\",0,0,0,30,25,25,25,1,1,0,0,1\n")));
  EXPECT_THAT(read_file(folder / "pred/summary_means.csv"),
              AllOf(HasSubstr(",hd95_mm,15,0,30,2,1\n"), HasSubstr(",dice,0.333333333,0,1,3,0\n")));
  options.surfaces = false;
  EXPECT_THAT(evaluate_masks(options).warnings, ElementsAre(HasSubstr("from an earlier run")));
}

}  // namespace
}  // namespace tileseg
