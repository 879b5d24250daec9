// Runs what nnUNetv2_find_best_configuration chose, and takes flags as argparse does.
#include "cli/program.h"
#include "support/archives.h"

namespace tileseg {
namespace {

using testing::AllOf;
using testing::Not;

constexpr const char* kFirst = "nnUNetTrainer__nnUNetPlans__2d";
constexpr const char* kSecond = "nnUNetTrainer__nnUNetPlans__3d_fullres";

/// A postprocessing.pkl that keeps the largest piece of label 1.
std::string steps_pickle() {
  return "\x80\x04](cnnunetv2.postprocessing.remove_connected_components\n"
         "remove_all_but_largest_component_from_segmentation\ne](}(" +
         pickled("labels_or_regions") + "K\x01ue\x86.";
}

class Choice : public Program {
 protected:
  Choice() {
    folder_.copy(fixture("folds_and_mirrors") / "model", dataset_ / kFirst);
    folder_.copy(fixture("nearest") / "model", dataset_ / kSecond);
    write_file(single_steps_, steps_pickle());
    write_file(ensemble_steps_, steps_pickle());
    environment_ = {"nnUNet_results=" + dataset_.parent_path().string()};
  }

  void choose(const Words& configurations, const std::string& folds) const {
    std::string models;
    for (const std::string& name : configurations) {
      models += (models.empty() ? "" : ", ") + (R"({"configuration": ")" + name) +
                R"(", "trainer": "nnUNetTrainer", "plans_identifier": "nnUNetPlans"})";
    }
    write_file(dataset_ / "inference_information.json", R"({"folds": )" + folds +
                                                            R"(, "best_model_or_ensemble": {
                   "postprocessing_file": "/elsewhere/postprocessing.pkl",
                   "selected_model_or_models": [)" + models +
                                                            "]}}");
  }

  fs::path exported() const {
    Archive entries;
    for (const auto& file : fs::recursive_directory_iterator(dataset_)) {
      if (file.is_regular_file())
        entries[file.path().lexically_relative(dataset_.parent_path())] = read_file(file);
    }
    write_archive(folder_ / "model.zip", entries, ZIP_CM_DEFLATE);
    return folder_ / "model.zip";
  }

  int predict(Words flags) {
    flags.insert(flags.begin(), {"predict", "-i", scan_, "-o", folder_ / "mask.nii"});
    return run(flags);
  }

  std::string mask_of(const Words& flags) {
    EXPECT_EQ(predict(flags), 0) << errors();
    return read_file(folder_ / "mask.nii");
  }

  fs::path scan_ = fixture("folds_and_mirrors") / "in/scan_0000.nii.gz";
  fs::path dataset_ = folder_ / "results/Dataset501_Test";
  fs::path single_steps_ = dataset_ / kFirst / "crossval_results_folds_1/postprocessing.pkl";
  fs::path ensemble_steps_ = dataset_ / "ensembles" /
                             ("ensemble___" + std::string(kFirst) + "___" + kSecond + "___0") /
                             "postprocessing.pkl";
};

TEST_F(Choice, OneModelRunsWithItsFoldsAndPostprocessing) {
  choose({"2d"}, "[1]");
  const std::string raw = mask_of({"-m", dataset_ / kFirst, "-f", "1"});
  EXPECT_THAT(printed(), HasSubstr("not applied; pass " + single_steps_.string()));
  const std::string clean =
      mask_of({"-m", dataset_ / kFirst, "-f", "1", "--postprocessing", single_steps_});
  EXPECT_THAT(printed(), Not(HasSubstr("not applied")));
  ASSERT_NE(raw, clean);
  for (const Words& model : {Words{"-d", "501"}, {"-m", dataset_}, {"-m", exported()}}) {
    EXPECT_EQ(mask_of(model), clean);
    EXPECT_THAT(printed(), AllOf(HasSubstr("chooses " + std::string(kFirst) + ", fold 1\n"),
                                 HasSubstr("is applied: 1 step from")));
    EXPECT_EQ(errors(), "");
  }
  EXPECT_EQ(mask_of({"-d", "501", "--no_postprocessing"}), raw);
  EXPECT_THAT(printed(), HasSubstr("not applied"));
  EXPECT_NE(mask_of({"-d", "501", "-f", "0", "--report", folder_ / "run.json"}), clean);
  EXPECT_THAT(printed(), HasSubstr("fold 1; -f replaces those folds"));
  EXPECT_THAT(read_file(folder_ / "run.json"),
              HasSubstr("\"postprocessing\": \"" + single_steps_.string()));
}

TEST_F(Choice, AnEnsembleRunsFromItsZip) {
  choose({"2d", "3d_fullres"}, "[0]");
  const fs::path zip = exported();
  const Words members{"-d", "501", "-c", "3d_fullres", "2d", "-f", "0"};
  const std::string raw = mask_of(members);
  EXPECT_THAT(printed(), HasSubstr("not applied; pass " + ensemble_steps_.string()));
  const std::string chosen = mask_of({"-m", zip});
  EXPECT_THAT(printed(), HasSubstr("chooses the ensemble of"));
  EXPECT_NE(chosen, raw);
  const fs::path steps = zip / ensemble_steps_.lexically_relative(dataset_.parent_path());
  EXPECT_EQ(mask_of({"-d", "501", "-c", "2d", "3d_fullres", "-f", "0", "--postprocessing", steps}),
            chosen);

  mask_of(members);
  ASSERT_EQ(run({"postprocess", "-i", folder_ / "mask.nii", "-o", folder_ / "clean.nii", "-m", zip,
                 "-pp_pkl_file", steps}),
            0);
  EXPECT_EQ(read_file(folder_ / "clean.nii"), chosen);
  EXPECT_EQ(run({"evaluate", folder_ / "mask.nii", folder_ / "clean.nii", "-m", zip}), 0);
  EXPECT_THAT(printed(), HasSubstr("2      b"));
  EXPECT_EQ(run({"inspect", zip}), 0);
  EXPECT_THAT(printed(), HasSubstr("Chosen by nnU-Net"));
  EXPECT_EQ(predict({"-d", "501", "--postprocessing", steps, "--report", zip}), 2);
  EXPECT_THAT(errors(), HasSubstr("model.zip is an input"));
}

TEST_F(Choice, ResumingKnowsWhetherStepsFromAZipWereApplied) {
  choose({"2d"}, "[1]");
  const fs::path zip = exported();
  mask_of({"-m", zip, "--no_postprocessing"});
  mask_of({"-m", zip, "--c"});
  EXPECT_THAT(printed(), HasSubstr("1 written"));
  mask_of({"-d", "501", "--c"});
  EXPECT_THAT(printed(), HasSubstr("1 skipped"));
}

TEST_F(Choice, WhatAnExportLeftOutIsNamed) {
  choose({"2d"}, "[0, 1, 2]");
  EXPECT_EQ(predict({"-d", "501"}), 0);
  EXPECT_THAT(errors(), AllOf(HasSubstr("names the folds 0 1 2, but not all"),
                              HasSubstr("folds_0_1_2/postprocessing.pkl is not there")));
  choose({"3d_lowres"}, "[0]");
  EXPECT_EQ(predict({"-d", "501"}), 2);
  EXPECT_THAT(errors(), AllOf(HasSubstr("3d_lowres, which is not there"), HasSubstr(kSecond)));
  fs::remove_all(dataset_ / kSecond);
  EXPECT_EQ(predict({"-d", "501"}), 0);
  EXPECT_THAT(errors(), HasSubstr("so the only model"));
  choose({"../2d"}, "[0]");
  EXPECT_EQ(predict({"-d", "501"}), 2);
  EXPECT_THAT(errors(), HasSubstr("cannot hold a slash"));
}

TEST_F(Choice, FlagsMayBeShortenedAsInArgparse) {
  const std::string expected =
      mask_of({"-d", "501", "-c", "2d", "-f", "0", "--disable_tta", "-step_size", "0.7"});
  EXPECT_EQ(mask_of({"-d=501", "-c=2d", "-f=0", "--disable_t", "-step", "0.7", "--save", "--verb"}),
            expected);
  EXPECT_TRUE(fs::exists(folder_ / "mask.npz"));
  EXPECT_EQ(mask_of({"-d501", "-c2d", "-f0", "--disable_t", "-st=0.7", "--stat"}), expected);
  EXPECT_EQ(mask_of({"-d", "501", "-c", "2d", "-f", "0", "--disable_t", "-s", "0.7"}), expected);
  EXPECT_EQ(predict({"-d", "501", "--disable"}), 2);
  EXPECT_THAT(errors(), HasSubstr("--disable may mean --disable_tta or --disable_progress_bar"));
  EXPECT_EQ(predict({"-d", "501", "-f="}), 2);
  const fs::path mask = folder_ / "mask.nii";
  ASSERT_EQ(run({"evaluate", mask, mask, "-l", "1", "2", "-il", "2", "--ch"}), 0);
  EXPECT_THAT(printed(), testing::ContainsRegex("\n2 +0 "));
}

}  // namespace
}  // namespace tileseg
