// Runs the built program's commands on finished predictions, with nnU-Net's flags.
#include "cli/program.h"

namespace tileseg {
namespace {

class ResultCommands : public Program {
 protected:
  void expect_same_masks(const fs::path& references) {
    EXPECT_EQ(run({"evaluate", references, out_}), 0);
    EXPECT_THAT(printed(), HasSubstr("\n0 of "));
  }

  fs::path data_ = fs::path(TILESEG_SOURCE_DIR) / "tests/data/results";
  fs::path out_ = folder_ / "out";
};

TEST_F(ResultCommands, Ensemble) {
  const fs::path files = data_ / "ensemble_classes";
  EXPECT_EQ(run({"ensemble", "-i", files / "member0", files / "member1", files / "member2", "-o",
                 out_, "-np", "2", "--save_npz"}),
            0);
  EXPECT_THAT(printed(), HasSubstr("1 written, 0 failed"));
  EXPECT_EQ(names_in(out_), names_in(files / "expected"));
  expect_same_masks(files / "expected");
}

TEST_F(ResultCommands, Postprocess) {
  const fs::path files = data_ / "postprocess_classes";
  EXPECT_EQ(run({"postprocess", "-i", files / "in", "-o", out_, "-pp_pkl_file", files / "steps.pkl",
                 "-np", "1", "-plans_json", files / "in/plans.json", "-dataset_json",
                 files / "in/dataset.json"}),
            0);
  expect_same_masks(files / "expected");
  EXPECT_EQ(run({"postprocess", "-i", files / "in", "-o", out_, "--keep_largest"}), 0);
  expect_same_masks(files / "largest");
  EXPECT_EQ(run({"postprocess", "-i", files / "in", "-o", out_}), 2);
  EXPECT_THAT(errors(), HasSubstr("-pp_pkl_file or --keep_largest"));
}

TEST_F(ResultCommands, PredictThenPostprocessThenEvaluateKeepsTheRegions) {
  const fs::path files = fixture("regions");
  ASSERT_EQ(run({"predict", "-m", files / "model", "-i", files / "in", "-o", folder_ / "raw"}), 0);
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(run({"postprocess", "-i", folder_ / "raw", "-o", out_, "--keep_largest"}), 0);
    EXPECT_EQ(run({"evaluate", files / "expected", out_}), 0);
    EXPECT_THAT(printed(), HasSubstr("1+2+3  outer"));
  }
  EXPECT_EQ(run({"evaluate", files / "expected", out_, "--ignore_geometry"}), 0);
}

TEST_F(ResultCommands, PredictRefusesAnotherDatasetsPostprocessing) {
  const fs::path files = fixture("nearest");
  EXPECT_EQ(run({"predict", "-m", files / "model", "-i", files / "in", "-o", out_,
                 "--postprocessing", data_ / "postprocess_classes/steps.pkl"}),
            2);
  EXPECT_THAT(errors(), HasSubstr("steps.pkl is another dataset's"));
  EXPECT_FALSE(fs::exists(out_ / "scan.nii.gz"));
}

TEST_F(ResultCommands, Evaluate) {
  const fs::path files = data_ / "evaluate_classes";
  folder_.copy(files / "pred", "out");
  fs::remove(out_ / "c.nii.gz");
  EXPECT_EQ(run({"evaluate", files / "ref", out_}), 1);
  EXPECT_THAT(errors(), HasSubstr("c.nii.gz has no prediction"));
  EXPECT_EQ(run({"evaluate", files / "ref", out_, "-djfile", out_ / "dataset.json", "-pfile",
                 out_ / "plans.json", "-o", folder_ / "s.json", "-np", "2", "--chill"}),
            0);
  EXPECT_THAT(printed(), HasSubstr("2 compared, 0 failed"));
  EXPECT_THAT(read_file(folder_ / "s.json"), HasSubstr("\"foreground_mean\""));
}

}  // namespace
}  // namespace tileseg
