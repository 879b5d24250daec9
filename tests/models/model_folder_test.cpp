#include "tileseg/model_folder.h"

#include "architecture.h"
#include "support/checks.h"
#include "support/files.h"
#include "tileseg/inspect.h"
#include "trainers.h"

namespace tileseg {
namespace {

class EditedModel : public testing::Test {
 protected:
  void edit(const std::string& file, const std::string& from, const std::string& to) const {
    write_file(model_ / file, replaced(read_file(model_ / file), from, to));
  }

  std::string refusal(const LoadOptions& options = {}) const {
    return message_of<ModelError>([&] { load_model_folder(model_, options); });
  }

  static std::string text_of(const Inspection& inspection) {
    std::string text;
    for (const InspectionSection& section : inspection.sections) {
      for (const auto& [label, value] : section.facts)
        text.append(label).append(": ").append(value).append("\n");
    }
    return text;
  }

  TemporaryFolder folder_;
  fs::path model_ = folder_.copy(fixture("folds_and_mirrors") / "model",
                                 "Dataset007_Test/nnUNetTrainer__nnUNetPlans__trained");
};

TEST(NamedNetworks, ResEncLIsTheResidualNetworkOfSixStages) {
  const auto network_of = [](const std::string& architecture) {
    const Field plans =
        Field::parse(R"({"configurations": {"c": {"patch_size": [64, 64, 64], "architecture": )" +
                         architecture + "}}}",
                     "plans.json");
    require_stock_classes(Configuration(plans, "c"));
    std::vector<std::string> facts;
    const Architecture parsed = parse_architecture(Configuration(plans, "c"));
    facts.reserve(parsed.stages.size());
    for (const Stage& stage : parsed.stages) {
      facts.push_back(testing::PrintToString(std::tuple(stage.features, stage.kernel, stage.stride,
                                                        stage.encoder_depth, stage.decoder_depth)));
    }
    facts.push_back(testing::PrintToString(
        std::tuple(parsed.block, parsed.stem_features, parsed.convolution_bias, parsed.norm,
                   parsed.norm_affine, parsed.norm_epsilon, parsed.activation_slope)));
    return facts;
  };
  EXPECT_EQ(network_of(R"({"network_class_name": "ResEncL", "arch_kwargs": null})"),
            network_of(R"({"network_class_name": "ResidualEncoderUNet", "arch_kwargs": {
      "n_stages": 6, "features_per_stage": [32, 64, 128, 256, 320, 320], "kernel_sizes": 3,
      "strides": [1, 2, 2, 2, 2, 2], "n_blocks_per_stage": [1, 3, 4, 6, 6, 6],
      "n_conv_per_stage_decoder": 1, "conv_op": "torch.nn.Conv3d", "conv_bias": true,
      "norm_op": "torch.nn.InstanceNorm3d", "norm_op_kwargs": {"eps": 1e-5, "affine": true},
      "nonlin": "torch.nn.LeakyReLU"}})"));
}

struct Mistake {
  std::string file, from, to, named;
  friend std::ostream& operator<<(std::ostream& out, const Mistake& mistake) {
    return out << mistake.to;
  }
};

class MistakenModel : public EditedModel, public testing::WithParamInterface<Mistake> {};

TEST_P(MistakenModel, IsRefusedByName) {
  edit(GetParam().file, GetParam().from, GetParam().to);
  EXPECT_THAT(refusal(), testing::AllOf(HasSubstr(GetParam().named), HasSubstr(GetParam().file)));
  EXPECT_THAT(inspect(model_).load_error, HasSubstr(GetParam().named));
}

INSTANTIATE_TEST_SUITE_P(
    Mistakes, MistakenModel,
    testing::ValuesIn(std::vector<Mistake>{
        {"plans.json", "PlainConvUNet", "MambaUNet", "MambaUNet"},
        {"plans.json", "torch.nn.LeakyReLU", "torch.nn.GELU", "GELU"},
        {"plans.json", "torch.nn.LeakyReLU", "mine.LeakyReLU", "mine.LeakyReLU"},
        {"plans.json", "InstanceNorm3d", "GroupNorm", "GroupNorm"},
        {"plans.json", R"("conv_bias")", R"("attention": 1, "conv_bias")", "attention"},
        {"plans.json", "ZScoreNormalization", "PetNormalization", "PetNormalization"},
        {"plans.json", "DefaultPreprocessor", "MyPreprocessor", "MyPreprocessor"},
        {"plans.json", "SimpleITKIO", "ZarrIO", "ZarrIO"},
        {"plans.json", "resample_data_or_seg_to_shape", "resample_mine", "resample_mine"},
        {"plans.json", R"("order": 3)", R"("order": 7)", "order"},
        {"plans.json", R"("order": 3)", R"("blur": 3)", "blur"},
        {"plans.json", R"("inherits_from": "base")", R"("inherits_from": "trained")", "circular"},
        {"plans.json", R"("trained")", R"("other")", "no 'trained'"},
        {"plans.json", "[3, 5]", "[3, 6]", "has the shape (5, 3, 3, 3, 3)"},
        {"plans.json", R"("n_conv_per_stage": 1)", R"("n_conv_per_stage": 2)",
         "convs.1.conv.weight"},
        {"plans.json", R"("conv_bias": true)", R"("conv_bias": false)", ".bias"},
        {"plans.json", "instancenorm.InstanceNorm3d", "BatchNorm3d", "running_mean"},
        {"plans.json", "1e-05", "-1e-05", "eps"},
        {"plans.json", "[8, 8, 8]", "[8, 7, 8]", "patch size"},
        {"plans.json", "[1.0, 1.0, 1.0]", "[1.0, NaN, 1.0]", "spacing[1]"},
        {"plans.json", "[1.0, 1.0, 1.0]", "[1.0, 1.0, Infinity]", "spacing[2]"},
        {"plans.json", R"("transpose_backward": [0, 1, 2])", R"("transpose_backward": [0, 2, 1])",
         "undo"},
        {"dataset.json", R"("b": 2)", R"("b": 2, "c": 3)", "call for 4"},
        {"dataset.json", R"("b": 2)", R"("b": 2, "ignore": 9)", "ignore"},
        {"dataset.json", R"("b": 2)", R"("b": [1, 2])", "regions_class_order"},
        {"dataset.json", "background", "nothing", "background"},
        {"dataset.json", R"("channel 0")", R"("T1", "1": "T2")", "channel 1"},
        {"dataset.json", "}", "", "not valid JSON"},
    }));

TEST_F(EditedModel, ReadsJsonAsPythonAndWindowsWriteIt) {
  edit("plans.json", R"({"dataset_name")",
       "\xEF\xBB\xBF{\r\n\"x\": [NaN, -Infinity, \"a\\\" NaN\"], \"dataset_name\"");
  edit("dataset.json", R"("b": 2)", R"("b": "2")");
  const ModelFolder loaded = load_model_folder(model_);
  EXPECT_EQ(loaded.model.output_channels(), 3);
  EXPECT_TRUE(loaded.plans_json.starts_with('{'));
}

TEST_F(EditedModel, WarnsOfGapsBetweenLabels) {
  edit("dataset.json", R"("b": 2)", R"("b": 5)");
  EXPECT_THAT(load_model_folder(model_).warnings, ElementsAre(HasSubstr("not consecutive")));
}

TEST_F(EditedModel, UsesThoseOfFoldsZeroToFourThatItHas) {
  for (const char* fold : {"fold_4", "fold_5", "fold_10", "fold_all"})
    fs::copy(model_ / "fold_0", model_ / fold);
  fs::create_directory(model_ / "fold_1000");
  const ModelFolder loaded = load_model_folder(model_);
  EXPECT_THAT(loaded.folds, ElementsAre("0", "1", "4"));
  EXPECT_THAT(loaded.warnings, ElementsAre(HasSubstr("left out unless `folds` names them: 5, 10")));
  const ModelFolder chosen = load_model_folder(model_, {.folds = {"all", "01", "10"}});
  EXPECT_THAT(chosen.folds, ElementsAre("all", "1", "10"));
  EXPECT_THAT(chosen.warnings, ElementsAre());
  EXPECT_THAT(refusal({.checkpoint = "checkpoint_best.pth"}), HasSubstr("checkpoint_best.pth"));

  for (const char* fold : {"fold_0", "fold_1", "fold_4"}) fs::remove_all(model_ / fold);
  EXPECT_THAT(load_model_folder(model_).folds, ElementsAre("all"));
  fs::remove_all(model_ / "fold_all");
  EXPECT_THAT(refusal(), testing::AllOf(HasSubstr("`folds`"), HasSubstr(": 5 10")));
  for (const char* fold : {"fold_10", "fold_1000"}) fs::remove_all(model_ / fold);
  EXPECT_THAT(load_model_folder(model_).folds, ElementsAre("5"));
}

TEST_F(EditedModel, FailsOnAnUnfinishedFoldUnlessTheFoldsAreNamed) {
  write_file(model_ / "fold_3/checkpoint_latest.pth", "");
  EXPECT_THAT(refusal(), testing::AllOf(HasSubstr("fold_3 has no checkpoint_final.pth"),
                                        HasSubstr("`folds`"), HasSubstr(": 0 1")));
  EXPECT_THAT(refusal({.folds = {"3"}}), HasSubstr("fold_3"));
  EXPECT_THAT(load_model_folder(model_, {.folds = {"0", "1"}}).folds, ElementsAre("0", "1"));
}

TEST_F(EditedModel, RunsANamesakeOfABuiltInClassOnlyIfItIsTrusted) {
  edit("plans.json", "dynamic_network_architectures.architectures.unet.", "our_lab.");
  EXPECT_THAT(refusal(),
              testing::AllOf(HasSubstr("our_lab.PlainConvUNet"), HasSubstr("`trust_trainer`")));
  EXPECT_EQ(load_model_folder(model_, {.trust_trainer = true}).folds.size(), 2);

  model_ = folder_.copy(fixture("bottleneck") / "model", "bottleneck");
  edit("plans.json", "dynamic_network_architectures.building_blocks.residual.", "our_lab.");
  EXPECT_THAT(refusal(), HasSubstr("our_lab.BottleneckD"));
}

TEST_F(EditedModel, TakesTheRuleForACascadesLabelsFromThePlans) {
  const auto rule = [&] {
    const Resampling how = load_model_folder(model_).model.pipeline().label_resampling;
    return std::tuple(how.vote, how.coarse_axis_vote, how.tie);
  };
  using enum LabelVote;
  for (const auto& [name, vote, coarse_axis_vote] :
       {std::tuple{"cascade", kLargestShare, kAbsoluteMajority},
        {"torch_cascade", kLargestHalfShare, kLargestHalfShare}}) {
    model_ = folder_.copy(fixture(name) / "model", name);
    EXPECT_EQ(rule(), std::tuple(vote, coarse_axis_vote, LabelTie::kNearest));
    edit("plans.json", R"("is_seg")", R"("seg_tiebreak": "highest", "is_seg")");
    EXPECT_EQ(rule(), std::tuple(kLargestShare, kLargestShare, LabelTie::kHighest));
    edit("plans.json", "highest", "lowest");
    EXPECT_EQ(rule(), std::tuple(kLargestShare, kLargestShare, LabelTie::kLowest));
    edit("plans.json", "lowest", "random");
    EXPECT_THAT(refusal(), testing::AllOf(HasSubstr("seg_tiebreak"), HasSubstr("random")));
  }
}

TEST_F(EditedModel, IsFoundByNameOrNumber) {
  EXPECT_EQ(find_model_folder(folder_.path(), {"7", "trained"}), model_);
  EXPECT_EQ(find_model_folder(folder_.path(), {"Dataset007_Test", "trained"}), model_);
  EXPECT_THAT(message_of<ModelError>([&] { find_model_folder(folder_.path(), {"70", "trained"}); }),
              HasSubstr("Dataset007_Test"));
  EXPECT_THAT(message_of<ModelError>([&] { find_model_folder(folder_.path(), {"7", "2d"}); }),
              HasSubstr("nnUNetTrainer__nnUNetPlans__trained"));
}

TEST_F(EditedModel, IsInspectedWithOrWithoutWeights) {
  EXPECT_THAT(text_of(inspect(model_)),
              testing::AllOf(HasSubstr("folds: 0, 1\n"), HasSubstr("patch: 8 x 8 x 8\n"),
                             HasSubstr("built in: yes")));
  edit("plans.json", "PlainConvUNet", "MambaUNet");
  edit("plans.json", "ZScoreNormalization", "PetNormalization");
  const Inspection bare = inspect(model_ / "plans.json");
  EXPECT_TRUE(bare.load_error.empty());
  EXPECT_THAT(text_of(bare), testing::AllOf(HasSubstr("MambaUNet' is not built in"),
                                            HasSubstr("PetNormalization' is not built in"),
                                            HasSubstr("built in: no")));
}

}  // namespace
}  // namespace tileseg
