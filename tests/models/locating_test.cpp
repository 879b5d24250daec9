// Finding a model in zips and in the folders around it.
#include <cstdlib>

#include "support/archives.h"
#include "support/checks.h"
#include "tileseg/inspect.h"
#include "tileseg/model_folder.h"

namespace tileseg {
namespace {

using testing::AllOf;

constexpr const char* kModel = "Dataset007_Test/nnUNetTrainer__nnUNetPlans__trained";
constexpr const char* kOther = "Dataset007_Test/nnUNetTrainer__nnUNetPlans__base";

class Results : public testing::Test {
 protected:
  /// As nnUNetv2_export_model_to_zip does it: deflated, and without entries for folders.
  fs::path exported(const std::string& prefix = "", const char* separator = "/") const {
    Archive entries;
    for (const auto& file : fs::recursive_directory_iterator(results_)) {
      if (!file.is_regular_file()) continue;
      const std::string name = prefix + file.path().lexically_relative(results_).string();
      entries[replaced(name, "/", separator)] = read_file(file);
    }
    write_archive(zip_, entries, ZIP_CM_DEFLATE);
    return zip_;
  }

  /// Makes the model a cascade, and adds the stage before it.
  void add_previous_stage() const {
    fs::remove_all(model_);
    fs::copy(fixture("cascade") / "model", model_, fs::copy_options::recursive);
    const fs::path stage = folder_.copy(fixture("nearest") / "model", results_ / kOther);
    const fs::path file = stage / "fold_0/checkpoint_final.pth";
    Archive entries = read_archive(file);
    std::string& pickle = entries.at("checkpoint_final/data.pkl");
    pickle = replaced(pickle, pickled("trained"), pickled("base"));
    write_archive(file, entries);
  }

  static std::string refusal(const fs::path& path, const LoadOptions& options = {}) {
    return message_of<ModelError>([&] { load_model_folder(path, options); });
  }

  TemporaryFolder folder_;
  fs::path results_ = folder_ / "results";
  fs::path model_ = folder_.copy(fixture("folds_and_mirrors") / "model", results_ / kModel);
  fs::path zip_ = folder_ / "model.zip";
};

void expect_same_model(const ModelFolder& found, const ModelFolder& expected) {
  EXPECT_EQ(found.plans_json, expected.plans_json);
  EXPECT_EQ(found.dataset_json, expected.dataset_json);
  ASSERT_EQ(found.folds, expected.folds);
  for (size_t fold = 0; fold < found.folds.size(); ++fold) {
    for (size_t layer = 0; const LayerWeights& weights : expected.model.folds()[fold]) {
      const Buffer<float>& ours = found.model.folds()[fold].at(layer++).weight;
      if (ours.empty() && weights.weight.empty()) continue;  // a layer without weights
      EXPECT_EQ(largest_difference(ours, weights.weight), 0);
    }
  }
}

TEST_F(Results, AZipGivesTheFoldersModel) {
  const ModelFolder expected = load_model_folder(model_);
  expect_same_model(load_model_folder(exported()), expected);
  expect_same_model(load_model_folder(zip_ / kModel / ""), expected);
  EXPECT_EQ(load_model_folder(zip_).path, zip_ / kModel);
  EXPECT_EQ(find_model_folder(zip_, {"7", "trained"}), zip_ / kModel);
  EXPECT_THAT(inspect(zip_).sections.at(2).facts,
              testing::Contains(testing::Pair("folds", "0, 1")));
  fs::rename(zip_, folder_ / "download");
  expect_same_model(load_model_folder(folder_ / "download"), expected);
}

TEST_F(Results, AZipMayBeMadeByHand) {
  const ModelFolder expected = load_model_folder(model_);
  expect_same_model(load_model_folder(exported("./my weights/nnUNet_results/")), expected);
  expect_same_model(load_model_folder(exported("", "\\")), expected);
  results_ = model_;
  expect_same_model(load_model_folder(exported("./")), expected);
}

TEST_F(Results, AZipIsUnpackedOnlyInTheTemporaryFolderAndLeavesNothing) {
  write_file(results_ / "stray", "");
  exported("Dataset007_Test/../");
  const fs::path scratch = folder_ / "scratch";
  const fs::path usual = fs::temp_directory_path();
  setenv("TMPDIR", scratch.c_str(), 1);
  EXPECT_THAT(refusal(zip_), HasSubstr("TMPDIR"));
  fs::create_directory(scratch);
  EXPECT_NO_THROW(load_model_folder(zip_));
  setenv("TMPDIR", usual.c_str(), 1);
  EXPECT_TRUE(fs::is_empty(scratch));
  EXPECT_THAT(refusal(exported("../")), HasSubstr("no plans.json"));
  EXPECT_THAT(names_in(folder_.path()), ElementsAre("model.zip", "results", "scratch"));
}

TEST_F(Results, AnUnfinishedFoldInAZipIsNamed) {
  fs::rename(model_ / "fold_1/checkpoint_final.pth", model_ / "fold_1/checkpoint_latest.pth");
  EXPECT_THAT(refusal(exported()), HasSubstr("fold_1 has no checkpoint_final.pth"));
  EXPECT_THAT(load_model_folder(zip_ / kModel / "fold_0").folds, ElementsAre("0"));
}

TEST_F(Results, ASpoiledZipIsNamed) {
  const std::string sound = read_file(exported());
  EXPECT_THAT(refusal(zip_ / "Dataset008"), HasSubstr("no such folder"));
  write_file(zip_, sound.substr(0, sound.size() / 2));
  EXPECT_THAT(refusal(zip_), AllOf(HasSubstr(zip_), HasSubstr("cut short")));
  std::string flipped = sound;
  flipped[sound.size() / 3] ^= 1;
  write_file(zip_, flipped);
  EXPECT_THAT(refusal(zip_), AllOf(HasSubstr("checkpoint_final.pth"), HasSubstr("damaged")));
  write_file(zip_, "<html>Sign in</html>");
  EXPECT_THAT(refusal(zip_), HasSubstr("cannot be opened as a zip"));
  fs::remove(model_ / "dataset.json");
  EXPECT_THAT(refusal(exported()), HasSubstr("dataset.json"));
}

TEST_F(Results, TheOnlyModelIsFoundFromAbove) {
  folder_.copy(model_ / "plans.json", model_.parent_path() / "ensembles/ensemble___a/plans.json");
  folder_.copy(model_ / "plans.json", model_.parent_path() / "predictions/plans.json");
  EXPECT_EQ(load_model_folder(model_.parent_path()).path, model_);
  EXPECT_EQ(load_model_folder(results_).path, model_);
  EXPECT_EQ(load_model_folder(model_ / "plans.json").path, model_);
  fs::create_directory_symlink(model_ / "fold_0", folder_ / "link");
  EXPECT_EQ(load_model_folder(folder_ / "link/../fold_1/.").path, fs::canonical(model_));
}

TEST_F(Results, SeveralModelsAreListedByPathsThatWork) {
  add_previous_stage();
  for (const fs::path& top : {results_, exported()}) {
    EXPECT_THAT(refusal(top), AllOf(HasSubstr(top / kModel), HasSubstr(top / kOther)));
    EXPECT_THAT(message_of<ModelError>([&] { inspect(top); }), HasSubstr(top / kOther));
    EXPECT_EQ(load_model_folder(top / kOther).configuration, "base");
  }
}

TEST_F(Results, AFoldOrCheckpointMeansThatOne) {
  fs::copy(model_ / "fold_0/checkpoint_final.pth", model_ / "fold_1/checkpoint_best.pth");
  for (const fs::path& model : {model_, exported() / kModel}) {
    EXPECT_THAT(load_model_folder(model / "fold_1/").folds, ElementsAre("1"));
    EXPECT_EQ(load_model_folder(model / "fold_1", {.folds = {"1"}}).path, model);
    EXPECT_THAT(refusal(model / "fold_1", {.folds = {"0", "1"}}), HasSubstr("this is fold 1"));
    const fs::path best = model / "fold_1/checkpoint_best.pth";
    EXPECT_EQ(load_model_folder(best).checkpoint, "checkpoint_best.pth");
    EXPECT_EQ(inspect(best).load_error, "");
    EXPECT_THAT(refusal(best, {.checkpoint = "other.pth"}), HasSubstr("other.pth"));
  }
  EXPECT_THAT(refusal(folder_.copy(model_ / "fold_1/checkpoint_best.pth", "alone.pth")),
              HasSubstr("plans.json, dataset.json"));
}

TEST_F(Results, AModelOfVersion1IsCalledThat) {
  fs::remove_all(results_);
  const fs::path model = results_ / "3d_fullres/Task004_Test/nnUNetTrainerV2__nnUNetPlansv2.1";
  write_file(model / "plans.pkl", "\x80\x03}.");
  write_file(model / "fold_0/model_final_checkpoint.model", "PK");
  for (const fs::path& path :
       {model, model / "plans.pkl", model / "fold_0", model / "fold_0/model_final_checkpoint.model",
        model.parent_path(), results_, exported()}) {
    EXPECT_THAT(refusal(path), HasSubstr("nnU-Net v1"));
    EXPECT_THAT(message_of<ModelError>([&] { inspect(path); }), HasSubstr("nnU-Net v1"));
  }
}

TEST_F(Results, ACascadeFindsItsPreviousStage) {
  EXPECT_THAT(message_of<ModelError>([&] { load_previous_stage(load_model_folder(model_)); }),
              HasSubstr("no previous stage"));
  add_previous_stage();
  for (const fs::path& top : {results_, exported()}) {
    const ModelFolder stage = load_previous_stage(load_model_folder(top / kModel));
    EXPECT_EQ(stage.path, top / kOther);
    EXPECT_EQ(stage.configuration, "base");
  }
  const fs::path renamed = model_.parent_path() / "renamed";
  fs::rename(model_, renamed);
  const ModelFolder cascade = load_model_folder(renamed);
  EXPECT_EQ(load_previous_stage(cascade).path, results_ / kOther);

  const auto refused = [&] {
    return message_of<ModelError>([&] { load_previous_stage(cascade); });
  };
  fs::remove_all(results_ / kOther);
  EXPECT_THAT(refused(), HasSubstr("is not at " + (results_ / kOther).string()));
  fs::rename(renamed, results_ / kOther);
  EXPECT_THAT(refused(), HasSubstr("trained as 'trained'"));
}

TEST_F(Results, CheckpointsAreHashedOnRequest) {
  ModelFolder model = load_model_folder(model_);
  // Two of the examples in the standard, FIPS 180-2.
  write_file(model_ / "fold_0/checkpoint_final.pth", "abc");
  write_file(model_ / "fold_1/checkpoint_final.pth", std::string(1'000'000, 'a'));
  for (const fs::path& path : {model_, exported() / kModel}) {
    model.path = path;
    EXPECT_THAT(
        hash_checkpoints(model),
        ElementsAre(
            testing::FieldsAre("0", path / "fold_0/checkpoint_final.pth",
                               "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
            testing::FieldsAre(
                "1", path / "fold_1/checkpoint_final.pth",
                "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0")));
  }
  model.path = folder_ / "gone";
  EXPECT_THROW(hash_checkpoints(model), ModelError);
}

}  // namespace
}  // namespace tileseg
