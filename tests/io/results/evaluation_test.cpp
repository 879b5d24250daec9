#include <regex>

#include "io/results/support.h"

namespace tileseg {
namespace {

/// NumPy adds in another order, so that the last digits of a mean can differ.
std::string with_ten_decimals(const std::string& text) {
  return std::regex_replace(text, std::regex(R"((\.\d{10})\d+)"), "$1");
}

TEST(Evaluation, WritesNnUnetsSummary) {
  for (const char* name : {"evaluate_classes", "evaluate_regions"}) {
    const fs::path files = result_fixture(name);
    const TemporaryFolder folder;
    const Evaluation evaluation =
        evaluate_masks({files / "ref", files / "pred", folder / "s.json"});
    EXPECT_THAT(errors_of(evaluation.results), ElementsAre("", "", ""));
    EXPECT_EQ(with_ten_decimals(replaced(read_file(folder / "s.json"), (files / "").string(), "")),
              with_ten_decimals(read_file(files / "expected/summary.json")));
  }
}

class PlainMasks : public testing::Test {
 protected:
  PlainMasks() {
    write_mask(folder_ / "old/a.nii.gz", label_map({1, 2, 3}, {5, 5, 5, 0, 9, 9}));
    write_mask(folder_ / "new/a.nrrd", label_map({1, 2, 3}, {5, 5, 0, 0, 300, 5}));
  }

  TemporaryFolder folder_;
  EvaluateOptions options_{folder_ / "old", folder_ / "new"};
};

TEST_F(PlainMasks, AreComparedInEveryLabelThatOccurs) {
  const Evaluation evaluation = evaluate_masks(options_);
  ASSERT_EQ(evaluation.structures.size(), 3);
  EXPECT_THAT(evaluation.structures[2].values, ElementsAre(300));
  EXPECT_DOUBLE_EQ(evaluation.mean(0, &Overlap::dice), 2.0 / 3);
  EXPECT_DOUBLE_EQ(evaluation.mean(0, &Overlap::iou), 0.5);
  EXPECT_EQ(evaluation.cases.at(0).differing_voxels, 3);
  EXPECT_THAT(evaluation.results[0].warnings, ElementsAre());
  EXPECT_THAT(read_file(folder_ / "new/summary.json"), HasSubstr(R"("300": {)"));
}

TEST_F(PlainMasks, TakeLabelsAndAnIgnoreLabelAndMayBeTwoFiles) {
  const Evaluation evaluation = evaluate_masks({.references = folder_ / "old/a.nii.gz",
                                                .predictions = folder_ / "new/a.nrrd",
                                                .labels = {5},
                                                .ignore_label = 9});
  const Overlap overlap = evaluation.cases.at(0).overlaps.at(0);
  EXPECT_DOUBLE_EQ(overlap.dice(), 0.8);
  EXPECT_EQ(overlap.true_negatives, 1);
  EXPECT_THAT(names_in(folder_ / "new"), ElementsAre("a.nrrd"));
}

TEST_F(PlainMasks, FailCaseByCase) {
  write_mask(folder_ / "old/b.nii.gz", label_map({1, 2, 3}, {}));
  write_mask(folder_ / "new/c.nii.gz", label_map({1, 2, 3}, {}));
  write_mask(folder_ / "old/d.nii.gz", label_map({1, 2, 3}, {}));
  write_mask(folder_ / "new/d.nii.gz", label_map({1, 3, 2}, {}));
  const Evaluation evaluation = evaluate_masks(options_);
  EXPECT_THAT(errors_of(evaluation.results),
              ElementsAre("", HasSubstr("b.nii.gz has no prediction"),
                          HasSubstr("c.nii.gz has no reference"), HasSubstr("has 1x3x2 voxels")));
  EXPECT_EQ(evaluation.cases.size(), 1);
  options_.allow_missing = true;
  EXPECT_EQ(evaluate_masks(options_).results.size(), 3);
}

TEST_F(PlainMasks, CountOnceIfTheyArePairsOfFiles) {
  write_mask(folder_ / "old/b.hdr", label_map({1, 2, 3}, {1}));
  write_mask(folder_ / "new/b.img", label_map({1, 2, 3}, {1}));
  EXPECT_THAT(errors_of(evaluate_masks(options_).results), ElementsAre("", ""));
}

TEST_F(PlainMasks, GetAWarningIfTheyLieDifferently) {
  write_mask(folder_ / "new/a.nrrd", label_map({1, 2, 3}, {}),
             {.directions = {{{-1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}});
  EXPECT_THAT(evaluate_masks(options_).results[0].warnings,
              ElementsAre(HasSubstr("differ in orientation")));
}

TEST_F(PlainMasks, AreNeverOverwrittenAndNorIsTheirDataset) {
  options_.output = folder_ / "new/a.nrrd";
  EXPECT_THROW(evaluate_masks(options_), OptionError);
  options_.output = folder_.copy(fixture("regions") / "model/dataset.json", "new/dataset.json");
  EXPECT_THROW(evaluate_masks(options_), OutputError);
}

}  // namespace
}  // namespace tileseg
