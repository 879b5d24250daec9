// Batches whose cases run in blocks, from stores and TIFFs or from scans in memory.
#include "formats/npz/npz_file.h"
#include "formats/zarr/ome_zarr.h"
#include "io/batch_fixture.h"
#include "io/made_images.h"
#include "tileseg/cohort.h"
#include "tileseg/results.h"

namespace tileseg {
namespace {

using testing::AllOf;
using testing::IsEmpty;

std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

class FilesInBlocks : public testing::TestWithParam<std::string> {};

TEST_P(FilesInBlocks, GiveNnUnetsMaskAndItsProbabilitiesForAnEnsemble) {
  const fs::path files = fixture(GetParam());
  ModelSet models(load_model_folder(files / "model"));
  const TemporaryFolder folder;
  const CaseResult result = predict_batch(models, {.input = files / "in",
                                                   .output = folder / "out",
                                                   .probability_store = true,
                                                   .block_size = 8})
                                .at(0);
  ASSERT_EQ(result.error, "");
  ASSERT_TRUE(result.blocks);
  const StoredImage wanted = read_image(files / "expected" / result.output.filename());
  EXPECT_LE(share_that_differs(read_image(result.output).voxels, wanted.voxels), 1e-3);
  for (const bool saves_mean : {false, true}) {
    const fs::path mean = folder / (saves_mean ? "with_npz" : "mean");
    const CaseResult averaged = ensemble_folders({.inputs = {folder / "out", folder / "out"},
                                                  .output = mean,
                                                  .save_probabilities = saves_mean})
                                    .at(0);
    ASSERT_EQ(averaged.error, "");
    EXPECT_LE(share_that_differs(read_image(averaged.output).voxels, wanted.voxels), 1e-3);
  }
  if (!fs::exists(files / "expected/scan.npz")) return;
  std::vector<std::vector<float>> both;
  for (const fs::path& file : {folder / "with_npz/scan.npz", files / "expected/scan.npz"}) {
    ProbabilityReader reader(file);
    reader.read(both.emplace_back(reader.classes() * voxel_count(reader.shape())));
  }
  EXPECT_LE(largest_difference(both[0], both[1]), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Fixtures, FilesInBlocks,
                         testing::Values("gipl", "grey_bmp", "itk_2d_image", "itk_reorient",
                                         "masked_channels", "nibabel_reorient", "regions",
                                         "rgb_png", "rgb_tiff", "smaller_than_patch",
                                         "thick_slices", "tiff_of_three_slices", "tiff_stack"),
                         [](const auto& each) { return each.param; });

class LargeVolumes : public Batch {
 protected:
  LargeVolumes() {
    options_ = {.input = write_store(folder_ / "in/volume.ome.zarr"),
                .output = folder_ / "out/mask.ome.zarr"};
  }

  static fs::path write_store(const fs::path& path,
                              const OmeGrid& grid = {{1.2, 0.9, 1}, {5, 0, -3}, 1},
                              const Shape& shape = {12, 18, 17}) {
    fs::create_directories(path.parent_path());
    write_image(path, {.shape = shape, .ome = grid},
                StoredLabels(counting_labels(shape, 197).voxels));
    return path;
  }

  std::vector<float> mask() const { return values_of(read_image(options_.output).voxels); }

  std::vector<float> whole_mask() {
    const BatchOptions own = std::exchange(options_, {.input = options_.input,
                                                      .output = folder_ / "whole/mask.ome.zarr",
                                                      .keep_largest = options_.keep_largest});
    EXPECT_THAT(run(), ElementsAre("volume"));
    EXPECT_FALSE(results_[0].blocks);
    std::vector<float> labels = mask();
    EXPECT_GT(std::ranges::max(labels), std::ranges::min(labels));
    options_ = own;
    return labels;
  }

  /// Runs in blocks until about half of the tiles are done.
  void stop_half_way() {
    options_.block_size = 8;
    bool is_half_done = false;
    callbacks_ = {.on_progress = [&](const std::string&, int64_t done,
                                     int64_t tiles) { is_half_done = 2 * done > tiles; },
                  .should_stop = [&] { return is_half_done; }};
    EXPECT_THAT(run(), ElementsAre("volume stopped"));
    callbacks_ = {};
  }

  std::string error() {
    run();
    return results_.at(0).error;
  }

  BlockCounts blocks() const { return results_.at(0).blocks.value_or(BlockCounts()); }
  fs::path records() const { return folder_ / "out/.tileseg"; }
};

TEST_F(LargeVolumes, ResumeAtTheLastFinishedBlockAndLeaveNoResultBefore) {
  const std::vector<float> whole = whole_mask();
  stop_half_way();
  EXPECT_THAT(names_in(folder_ / "out"), IsEmpty());
  const int64_t finished = blocks().predicted;
  ASSERT_THAT(run(), ElementsAre("volume"));
  EXPECT_GT(finished, 3);
  EXPECT_EQ(blocks().resumed, finished);
  EXPECT_EQ(blocks().predicted, 18 - finished);
  EXPECT_EQ(mask(), whole);
  EXPECT_THAT(names_in(records()), ElementsAre("mask.ome.zarr.json"));
  const OmeGrid grid = open_zarr_image(options_.output).grid;
  EXPECT_EQ(std::tuple(grid.scale, grid.translation, grid.millimetres),
            std::tuple(Spacing{1.2, 0.9, 1}, Spacing{5, 0, -3}, 1));

  ASSERT_THAT(run(), ElementsAre("volume"));
  EXPECT_EQ(blocks().resumed, 0);
  options_.continue_prediction = true;
  EXPECT_THAT(run(), ElementsAre("volume skipped"));
}

TEST_F(LargeVolumes, KeepNoBlocksOfAnotherScanSpacingOrModel) {
  const std::vector<std::function<void()>> changes{
      [&] { fs::remove(options_.input / "0/c/0/0/0"); },
      [&] { write_file(folder_ / "in/volume.json", R"({"spacing": [1, 1, 1]})"); },
      [&] { use_fixture("odd_layers"); }};
  for (const auto& change : changes) {
    write_store(options_.input);
    stop_half_way();
    change();
    ASSERT_THAT(run(), ElementsAre("volume"));
    EXPECT_EQ(blocks().resumed, 0);
  }
}

TEST_F(LargeVolumes, MakeDamagedBlocksAnew) {
  const std::vector<float> whole = whole_mask();
  stop_half_way();
  const std::vector<fs::path> chunks = files_below(records());
  write_file(chunks[0], "");
  write_file(chunks[1], "no chunk");
  EXPECT_THAT(error(), AllOf(HasSubstr(chunks[1].string()), HasSubstr("run the case again")));
  EXPECT_FALSE(fs::exists(options_.output));
  ASSERT_EQ(error(), "");
  EXPECT_EQ(mask(), whole);
}

TEST_F(LargeVolumes, AreSharedByPartsOfWhichTheLastWrites) {
  const std::vector<float> whole = whole_mask();
  options_.parts = 3;
  options_.block_size = 8;
  int64_t predicted = 0;
  for (const int part : {2, 0, 1}) {
    EXPECT_FALSE(fs::exists(options_.output));
    options_.part = part;
    EXPECT_THAT(run(), ElementsAre(part == 1 ? "volume" : "volume partial"));
    EXPECT_GT(blocks().predicted, 0);
    predicted += blocks().predicted;
  }
  EXPECT_EQ(predicted, 18);
  EXPECT_EQ(mask(), whole);
}

TEST_F(LargeVolumes, TakeBareNamesInTheWorkingDirectory) {
  const std::vector<float> whole = whole_mask();
  const fs::path before = fs::current_path();
  fs::current_path(folder_ / "in");
  options_ = {.input = "volume.ome.zarr",
              .output = "mask.zarr",
              .probability_store = true,
              .block_size = 8};
  EXPECT_NO_THROW(EXPECT_EQ(error(), ""));
  fs::current_path(before);
  EXPECT_EQ(values_of(read_image(folder_ / "in/mask.zarr").voxels), whole);
}

TEST_F(LargeVolumes, AreTurnedAsTheReaderTurnsThem) {
  use_fixture("nibabel_reorient");
  const std::vector<float> whole = whole_mask();
  options_.block_size = 8;
  options_.output = folder_ / "out/mask.tif";
  ASSERT_EQ(error(), "");
  EXPECT_EQ(mask(), whole);
}

TEST_F(LargeVolumes, GetTheStepsThatNeedTheWholeMaskIfThatFits) {
  options_.keep_largest = true;
  const std::vector<float> whole = whole_mask();
  options_.statistics = options_.preview = true;
  ASSERT_EQ(error(), "");
  const std::string table = read_file(folder_ / "out/mask_statistics.csv");
  options_.block_size = 8;
  ASSERT_EQ(error(), "");
  EXPECT_EQ(mask(), whole);
  EXPECT_EQ(read_file(folder_ / "out/mask_statistics.csv"), table);
}

TEST_F(LargeVolumes, RefuseByNameWhatCannotRunInBlocks) {
  // The chunks are absent, so this takes no room on the disk.
  const fs::path metadata = options_.input / "0/zarr.json";
  write_file(metadata, replaced(read_file(metadata), "\"shape\": [\n  12,\n  18,\n  17",
                                "\"shape\": [\n  4000,\n  5000,\n  6000"));
  options_.memory_limit = 8'000'000'000;
  const auto refusal = [&](const std::function<void(BatchOptions&)>& change) {
    BatchOptions options = options_;
    change(options);
    return plan_batch(ModelSet({member(fixture_)}), options).cases.at(0).error;
  };
  EXPECT_EQ(refusal([](BatchOptions& options) { options.probability_store = true; }), "");
  for (const auto& [field, name] :
       {std::pair{&BatchOptions::save_probabilities, "`save_probabilities` cannot"},
        {&BatchOptions::save_uncertainty, "`save_uncertainty` cannot"},
        {&BatchOptions::keep_largest, "`keep_largest` needs the whole mask"},
        {&BatchOptions::preview, "`preview` needs"},
        {&BatchOptions::statistics, "`statistics` needs"}})
    EXPECT_THAT(refusal([&](BatchOptions& options) { options.*field = true; }), HasSubstr(name));
  EXPECT_THAT(refusal([&](BatchOptions& options) { options.output = folder_ / "mask.nii.gz"; }),
              HasSubstr("a .nii.gz file needs the whole mask"));
  EXPECT_THAT(refusal([](BatchOptions& options) { options.memory_limit = 1'000'000; }),
              HasSubstr("the smallest blocks take"));
}

TEST_F(LargeVolumes, FailOnADamagedChunkWhichTheyName) {
  const fs::path chunk = options_.input / "0/c/0/0/0";
  write_file(chunk, read_file(chunk).substr(0, 30));
  for (const int side : {0, 8}) {
    options_.block_size = side;
    EXPECT_THAT(error(),
                testing::StartsWith(options_.input.string() + ": the chunk " + chunk.string()));
  }
}

TEST_F(LargeVolumes, NeverReplaceTheirInputOrAnotherProgramsStore) {
  const std::vector<fs::path> before = files_below(options_.input);
  options_.overwrite = true;
  options_.output = options_.input;
  EXPECT_THAT(error(), HasSubstr("is an input"));
  for (const char* within : {"labels/mask.ome.zarr", "results"}) {
    options_.output = options_.input / within;
    EXPECT_THAT(message_of<OptionError>([&] { run(); }), HasSubstr("lies in"));
  }
  EXPECT_EQ(files_below(options_.input), before);

  options_.overwrite = false;
  options_.output = write_store(folder_ / "other.ome.zarr");
  EXPECT_THAT(message_of<OptionError>([&] { run(); }), HasSubstr("no record says"));
  options_.overwrite = true;
  EXPECT_EQ(error(), "");
  write_file((options_.output = folder_ / "notes.zarr") / "notes.txt", "mine");
  EXPECT_THAT(message_of<OptionError>([&] { run(); }), HasSubstr("no Zarr store"));
}

TEST_F(LargeVolumes, TakeTheirSpacingInTheModelsUnit) {
  const auto resampled_for = [&](const OmeGrid& grid) {
    write_store(options_.input, grid, {10, 10, 10});
    const std::string refusal = error();
    return refusal.empty() ? to_string(results_[0].resampled_shape) : refusal;
  };
  // This model was trained on a spacing of 1.
  use_fixture("odd_layers");
  EXPECT_EQ(resampled_for({{2, 1, 1}, {}, 1}), "20x10x10");
  EXPECT_EQ(resampled_for({}), "10x10x10");
  EXPECT_THAT(resampled_for({{2, 1, 1}, {}, 1e-3}), HasSubstr("volume.json"));
  options_.reorient = "none";
  EXPECT_EQ(resampled_for({{2, 1, 1}, {}, 1e-3}), "10x10x10");
  options_.reorient = "";

  fixture_ = folder_.copy(fixture_, "finer");
  const fs::path plans = fixture_ / "model/plans.json";
  write_file(plans, replaced(read_file(plans), "[1.0, 1.0, 1.0]", "[0.5, 0.5, 0.5]"));
  EXPECT_EQ(resampled_for({{1000, 500, 500}, {}, 1e-3}), "20x10x10");
  EXPECT_THAT(results_[0].warnings, IsEmpty());
  EXPECT_EQ(resampled_for({{1000, 500, 500}, {}, 1e-6}), "20x10x10");
  EXPECT_THAT(results_[0].warnings, ElementsAre(HasSubstr("taken to be in micrometers")));
  EXPECT_THAT(plan_batch(ModelSet({member(fixture_)}), options_).notices,
              ElementsAre(HasSubstr("in micrometers")));
  // A scan that is like the training files in no unit keeps its millimetres.
  write_store(options_.input, {{0.02, 0.02, 0.02}, {}, 1}, {50, 50, 50});
  EXPECT_EQ(error(), "");
  EXPECT_EQ(results_[0].resampled_shape, (Shape{2, 2, 2}));
  EXPECT_THAT(results_[0].warnings, ElementsAre(HasSubstr("far from the model's")));
  EXPECT_THAT(resampled_for({}), HasSubstr("it states no spacing"));
  write_file(folder_ / "in/volume.json", R"({"spacing": [0.5, 1.5, 0.5]})");
  EXPECT_EQ(resampled_for({{2, 1, 1}, {}, 1}), "10x30x10");
}

TEST_F(LargeVolumes, NeverGiveTheirInputASpacingFile) {
  use_fixture("tiff_stack");
  options_.reorient = "none";
  options_.output = folder_ / "in/volume.tif";
  EXPECT_THAT(error(), HasSubstr("volume.json is the place for an input's spacing file"));
  EXPECT_THAT(names_in(folder_ / "in"), ElementsAre("volume.ome.zarr"));
}

TEST_F(LargeVolumes, SayWhyPartsLeaveNoResultAndWhenOneIsThere) {
  options_.parts = 2;
  options_.block_size = 8;
  EXPECT_THAT(run(), ElementsAre("volume partial"));
  options_.part = 1;
  options_.probability_store = true;
  EXPECT_THAT(run(), ElementsAre("volume partial"));
  EXPECT_THAT(results_[0].warnings, ElementsAre(HasSubstr("its parts must agree")));
  // This volume is one chunk, so the second part has no share.
  options_.block_size = options_.part = 0;
  EXPECT_THAT(run(), ElementsAre("volume"));
  options_.part = 1;
  EXPECT_THAT(run(), ElementsAre("volume skipped"));

  const fs::path out = folder_ / "out";
  const CaseResult mean =
      ensemble_folders({{out, out}, folder_ / "mean", fixture_ / "model/dataset.json"}).at(0);
  EXPECT_EQ(mean.output, folder_ / "mean/mask.ome.zarr");
  EXPECT_LE(share_that_differs(read_image(mean.output).voxels, mask()), 1e-3);
}

TEST_F(LargeVolumes, AreComparedOnlyOnOneGrid) {
  const auto error_against = [&](const OmeGrid& grid) {
    return evaluate_masks({options_.input, write_store(folder_ / "other.zarr", grid)})
        .results.at(0)
        .error;
  };
  EXPECT_EQ(error_against({{1200, 900, 1000}, {5000, 0, -3000}, 1e-3}), "");
  EXPECT_THAT(error_against({{1.2, 0.9, 1}, {}, 1}), HasSubstr("lie at different places"));
}

TEST_F(LargeVolumes, InAFolderRunAtTheChosenLevel) {
  write_store(options_.input, {{0.5, 0.5, 0.5}, {}, 1}, {4, 4, 1100});
  options_ = {.input = folder_ / "in", .output = folder_ / "out", .format = "ome.zarr", .level = 1};
  ASSERT_THAT(run(), ElementsAre("volume"));
  EXPECT_EQ(read_image(folder_ / "out/volume.ome.zarr").layout.shape, (Shape{2, 2, 550}));
  EXPECT_EQ(cohort_status({.results = options_.output}).cases.at(0).state,
            CaseStatus::State::kDone);
  // One spacing file speaks for all levels, however they are named.
  write_file(folder_ / "in/volume.json", R"({"spacing": [1, 2, 0.25]})");
  const auto resampled_from = [&](const std::string& input, int level) {
    ModelSet models({member(fixture_)});
    return predict_batch(models,
                         {.input = folder_ / input, .output = folder_ / "mask.nii", .level = level})
        .at(0)
        .resampled_shape;
  };
  for (const auto& [input, level] : {std::pair{"in/volume.ome.zarr", 0},
                                     {"in/volume.ome.zarr", 1},
                                     {"in/volume.ome.zarr/0", 0},
                                     {"in/volume.ome.zarr/1/", 0}})
    EXPECT_EQ(resampled_from(input, level), (Shape{4, 8, 275})) << input << " at " << level;
  options_.level = 2;
  EXPECT_THAT(error(), HasSubstr("there is no level 2"));
}

TEST_F(LargeVolumes, AStoreOfManyClassesChangesLabelsOnlyAtTies) {
  use_fixture("many_labels");
  options_ = {.input = fixture_ / "in",
              .output = folder_ / "out",
              .format = "ome.zarr",
              .probability_store = true,
              .block_size = 8};
  ASSERT_EQ(error(), "");
  const Buffer<float> labels = read_image(results_[0].output).voxels;
  const Buffer<float> averaged =
      read_image(ensemble_folders({{options_.output}, folder_ / "mean"}).at(0).output).voxels;
  const Buffer<float> steps = read_image(options_.output / "probabilities/scan.ome.zarr").voxels;
  ASSERT_GT(std::ranges::max(labels), 255);
  for (int64_t voxel = 0; voxel < labels.size(); ++voxel) {
    const auto at = [&](float label) {
      return steps[static_cast<int64_t>(label) * labels.size() + voxel];
    };
    ASSERT_EQ(at(averaged[voxel]), at(labels[voxel]));
  }
}

TEST_F(LargeVolumes, AStoreIsAveragedWithAnNpz) {
  add_inputs({"volume_0000.nii.gz"});
  options_ = {.input = folder_ / "in/volume_0000.nii.gz"};
  const auto member_in = [&](const std::string& name, bool as_store) {
    options_.output = folder_ / name;
    options_.probability_store = as_store;
    options_.save_probabilities = !as_store;
    EXPECT_EQ(error(), "");
    return options_.output;
  };
  const fs::path first = member_in("first", false);
  use_fixture("odd_layers");
  const auto mean_with = [&](const fs::path& second) {
    return values_of(
        read_image(ensemble_folders({{first, second}, folder_ / "mean"}).at(0).output).voxels);
  };
  EXPECT_EQ(mean_with(member_in("store", true)), mean_with(member_in("npz", false)));
}

}  // namespace
}  // namespace tileseg
