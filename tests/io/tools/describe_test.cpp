// Tables and doubts for masks that other programs made.
#include "tileseg/describe.h"

#include "io/made_images.h"
#include "io/made_results.h"
#include "tileseg/results.h"
#include "tools/study/doubts.h"

namespace tileseg {
namespace {

using testing::AllOf;
using testing::IsEmpty;

class ForeignMasks : public testing::Test {
 protected:
  /// Writes a mask as another program would, without a record.
  void add_mask(const std::string& name, const LabelMap& labels, const Frame& frame = {}) const {
    fs::create_directories(options_.masks);
    write_image(options_.masks / name, {labels.shape, frame}, StoredLabels(labels.voxels));
  }

  static LabelMap with_centre(uint16_t label) {
    LabelMap labels = label_map(kShape, {});
    labels.voxels[13] = label;
    return labels;
  }

  std::string table() {
    description_ = describe_masks(options_);
    return read_file(options_.masks / "cohort.csv");
  }

  static constexpr Shape kShape{3, 3, 3};
  TemporaryFolder folder_;
  DescribeOptions options_{.masks = folder_ / "masks", .scans = folder_ / "scans"};
  Description description_;
};

TEST_F(ForeignMasks, AreLaidOverTheirScansWhateverTheirAxes) {
  for (const char* name : {"=a_0000.nii.gz", "=a_0001.nii.gz", "b_0000.nrrd", "b_0001.nrrd"})
    write_counting(options_.scans / name, kShape);
  add_mask("=a.nii.gz", with_centre(7));
  const AxisMap turn{{2, 0, 1}, {true, false, true}};
  add_mask("b.nrrd", {kShape, turn.apply(label_map(kShape, {0, 2}).voxels, kShape)},
           turn.apply(Frame(), kShape));
  EXPECT_EQ(table(),
            "case,label,name,voxels,volume_ml,\"mean_0\",\"mean_1\",cut_by_edge,disagreement,"
            "warnings\n"
            "\"'=a\",2,\"label 2\",0,0,,,false,,\n"
            "\"'=a\",7,\"label 7\",1,0.001,13,13,false,,\n"
            "\"b\",2,\"label 2\",1,0.001,1,1,true,,\n"
            "\"b\",7,\"label 7\",0,0,,,false,,\n");
  EXPECT_THAT(names_in(options_.masks / "preview"), ElementsAre("=a.png", "b.png"));
}

TEST_F(ForeignMasks, KeepTheValuesOfADatasetWithGapsAndFollowItsNames) {
  write_counting(options_.scans / "a.nii.gz", kShape);
  add_mask("a.nii.gz", with_centre(5));
  const std::string json = R"({"file_ending": ".nii.gz", "channel_names": {"0": "CT"},
                               "labels": {"background": 0, "a \"b\"\nc": 2, "liver": 5}})";
  write_file(options_.masks / "dataset.json", json);
  EXPECT_THAT(table(), AllOf(HasSubstr("\"a\",5,\"liver\",1,0.001,13,false"),
                             HasSubstr("2,\"a \"\"b\"\"\nc\",0,0,,false")));
  write_file(options_.masks / "dataset.json", replaced(json, ": 5", ": 6"));
  EXPECT_THAT(table(), AllOf(HasSubstr("6,\"liver\",0,"), HasSubstr("5,\"label 5\",1,")));
}

TEST_F(ForeignMasks, KeepThoseValuesThroughPostprocessingAndAreNoPredictions) {
  add_mask("a.nii.gz", with_centre(5));
  write_file(options_.masks / "dataset.json",
             R"({"file_ending": ".nii.gz", "channel_names": {"0": "CT"},
                 "labels": {"background": 0, "spleen": 2, "liver": 5}})");
  const fs::path foreign = std::exchange(options_, {.masks = folder_ / "clean"}).masks;
  postprocess_masks({foreign, options_.masks});
  EXPECT_THAT(table(), HasSubstr("5,\"liver\",1,"));
  EXPECT_THAT(message_of<OptionError>(
                  [&] { describe_masks({.masks = foreign, .output = options_.masks}); }),
              HasSubstr("another result of this name"));

  write_file((options_.masks = foreign) / "predict_from_raw_data_args.json", "{}");
  table();
  EXPECT_THAT(errors_of(description_.results), ElementsAre(HasSubstr("it holds a higher value")));
}

TEST_F(ForeignMasks, AreToldFromTheScansAmongThem) {
  for (const char* name : {"a_0000.nii.gz", "b_0000.nii.gz"})
    write_counting(options_.masks / name, kShape);
  add_mask("a.nii.gz", with_centre(0));
  options_.scans = options_.masks;
  EXPECT_THAT(table(),
              testing::EndsWith("\n\"a\",,,0,0,,false,,\n\"b\",,,,,,,,\"it has no mask\"\n"));
  fs::remove(options_.masks / "b_0000.nii.gz");
  options_.scans.clear();
  table();
  EXPECT_EQ(description_.results.size(), 1U);
}

TEST_F(ForeignMasks, SayThatAStackHasNoSpacingAndThatThePageIsOld) {
  add_mask("a.tif", with_centre(1));
  options_.scans.clear();
  options_.review_page = true;
  EXPECT_THAT(table(), HasSubstr("it has no spacing file"));
  add_mask("a.tif", with_centre(2));
  options_.review_page = false;
  table();
  EXPECT_THAT(description_.warnings, testing::Contains(HasSubstr("review.html is from before")));
}

TEST_F(ForeignMasks, FailAloneAndStayInTheTable) {
  write_counting(options_.scans / "a.nii.gz", kShape);
  write_counting(options_.scans / "b.nii.gz", kShape, {.origin = {9, 0, 0}});
  for (const char* name : {"a.nii.gz", "b.nii.gz", "c.nii.gz"}) add_mask(name, with_centre(1));
  EXPECT_THAT(table(),
              HasSubstr("\"b\",1,\"label 1\",,,,,,\"its mask or its scan cannot be used\""));
  EXPECT_THAT(errors_of(description_.results),
              ElementsAre("", HasSubstr("lie at different places"), HasSubstr("has no scan")));
}

TEST_F(ForeignMasks, GainIntensitiesOnceTheirScansAreNamed) {
  const fs::path scans = std::exchange(options_.scans, {});
  add_mask("a.nii.gz", with_centre(1));
  EXPECT_THAT(table(), HasSubstr("\"label 1\",1,0.001,false,,\n"));
  EXPECT_THAT(description_.warnings, ElementsAre(HasSubstr("no scan was found for 1 mask")));
  options_.scans = write_counting(scans / "a.nii.gz", kShape).parent_path();
  const std::string with_scan = table();
  EXPECT_THAT(with_scan, HasSubstr("\"label 1\",1,0.001,13,false,,\n"));
  options_.scans.clear();
  EXPECT_EQ(table(), with_scan);
  EXPECT_THAT(description_.warnings, IsEmpty());
}

TEST_F(ForeignMasks, OneMaskGetsItsFilesBesideIt) {
  add_mask("seg.nii.gz", with_centre(1));
  describe_masks({.masks = options_.masks / "seg.nii.gz",
                  .scans = write_counting(folder_ / "ct.nii.gz", kShape)});
  EXPECT_THAT(names_in(options_.masks),
              ElementsAre("seg.nii.gz", "seg_preview.png", "seg_statistics.csv"));
}

TEST(Doubts, WeighWhatSetsACaseApartFromItsCohort) {
  std::vector<Findings> cases;
  cases.reserve(11);
  for (int index = 0; index < 11; ++index) {
    // Structure 2 is cut in every case, and structure 3 is rare.
    cases.push_back({.columns = {"voxels"},
                     .rows = {{"1", {{1000.0 + 20 * index}}}, {"2", {{50}, /*is_cut=*/true}}}});
  }
  cases[1].rows["1"].numbers = {3000};
  cases[2].rows.erase("1");
  cases[3].rows["1"].is_cut = true;
  cases[4].rows["3"].numbers = {5};
  cases[5].notes = {{"a warning"}, Uncertainty{.disagreement = 0.25}};
  std::vector<std::string> reasons;
  for (const std::vector<Doubt>& doubts : find_doubts(Cohort(cases, Dataset()))) {
    std::string& text = reasons.emplace_back();
    for (const Doubt& doubt : doubts)
      text += testing::PrintToString(doubt.points) + " " + doubt.reason + ";";
  }
  EXPECT_THAT(reasons, ElementsAre("", "8 label 1 has 2.7 times its median size;",
                                   "8 label 1 is missing, but 100% of the other cases have it;",
                                   "4 label 1 is cut by the scan's edge;", "",
                                   "2.5 the folds disagree on 25% of the foreground;2 a warning;",
                                   "", "", "", "", ""));
}

}  // namespace
}  // namespace tileseg
