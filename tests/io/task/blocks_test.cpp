// Scans that pass from a source to a sink in blocks, against runs on the whole.
#include <random>

#include "support/boxes.h"
#include "support/checks.h"
#include "support/files.h"
#include "tileseg/model_input.h"
#include "tileseg/session.h"

namespace tileseg {
namespace {

/// A fixture's values on a larger grid, within a border of zeros. The zeros inside are a closed
/// hole and a dent that is open to the outside, which both span several blocks.
Image scan_for(const std::string& name) {
  const ModelFolder model = load_model_folder(fixture(name) / "model");
  const Image small = read_scan_for(model, list_cases(model, fixture(name) / "in")[0].inputs).image;
  const bool is_flat = small.shape[0] == 1;
  const Box whole{{}, {is_flat ? 1 : 19, 27, 24}};
  const Box body{{is_flat ? 0 : 1, 9, 2}, {is_flat ? 1 : 17, 17, 20}};
  Image scan{small.channels, whole.shape, small.spacing,
             Buffer<float>(small.channels * voxel_count(whole.shape))};
  std::ranges::fill(scan.voxels, 0.0F);
  std::mt19937 dice(7);
  for (int64_t channel = 0; channel < scan.channels; ++channel) {
    float* values = &scan.voxels[channel * voxel_count(whole.shape)];
    const int64_t count = voxel_count(small.shape);
    for_each_shared_row(whole, body, [&](int64_t first, int64_t, int64_t length) {
      std::generate_n(values + first, length, [&] {
        return std::max(1.0F, small.voxels[channel * count + static_cast<int64_t>(dice() % count)]);
      });
    });
    for (const Box& zeros :
         {Box{{is_flat ? 0 : 4, 12, 5}, {6, 6, 7}}, Box{{0, 20, 15}, {12, 3, 9}}}) {
      for_each_shared_row(whole, zeros, [&](int64_t first, int64_t, int64_t length) {
        std::fill_n(values + first, length, 0.0F);
      });
    }
  }
  return scan;
}

/// Gathers what a sink gets, and counts how often each voxel comes.
struct Gathered {
  Gathered(const Shape& shape, int64_t classes)
      : whole{{}, shape},
        labels(voxel_count(shape)),
        visits(voxel_count(shape)),
        probabilities(classes * voxel_count(shape)) {}

  VolumeSink sink(const Shape& chunk = {1, 1, 1}) {
    return {[this](const Box& block, const LabelMap& given) {
              copy_shared(given.voxels.data(), block, labels.data(), whole);
              for_each_shared_row(whole, block, [&](int64_t first, int64_t, int64_t length) {
                for (int& count : std::span(&visits[first], length)) ++count;
              });
            },
            [this](const Box& block, int64_t index, const Buffer<float>& given) {
              copy_shared(given.data(), block, &probabilities[index * std::ssize(labels)], whole);
            },
            chunk};
  }

  void expect_as(const ScanResult& expected) const {
    EXPECT_THAT(visits, testing::Each(1));
    EXPECT_LE(largest_difference(probabilities, expected.probabilities), 1e-4);
    EXPECT_LE(share_that_differs(labels, expected.labels.voxels), 2e-4);
  }

  Box whole;
  std::vector<uint16_t> labels;
  std::vector<int> visits;
  std::vector<float> probabilities;
};

void expect_as_whole(const Task& task, const Image& scan, const PredictorOptions& options = {}) {
  Session session({.predictor = options});
  const ScanResult whole = session.run(task, scan, {.probabilities = true});
  ASSERT_GT(std::ranges::max(whole.labels.voxels), 0);
  Gathered gathered(scan.shape, task.dataset().output_channels());
  std::pair<int64_t, int64_t> progress;
  const BlockResult result = session.run_blocks(
      task, source_of(scan), gathered.sink(),
      {.block_size = 9, .on_progress = [&](int64_t done, int64_t all) { progress = {done, all}; }});
  gathered.expect_as(whole);
  EXPECT_GE(result.blocks.predicted, 6);
  EXPECT_EQ(progress, std::pair(result.report.tiles, result.report.tiles));
}

class BlocksOf : public testing::TestWithParam<std::string> {};

TEST_P(BlocksOf, GiveTheWholeRunsResultOrAreRefusedByName) {
  const Task task(load_model_folder(fixture(GetParam()) / "model"));
  const Image scan = scan_for(GetParam());
  const bool is_cascade = task.cascade_that_needs_labels() != nullptr;
  if (!is_cascade && GetParam() != "spline_orders") {
    expect_as_whole(task, scan, {.mirror = GetParam() == "regions"});
    return;
  }
  Gathered gathered(scan.shape, 3);
  EXPECT_THAT(
      message_of<InputError>([&] { Session().run_blocks(task, source_of(scan), gathered.sink()); }),
      HasSubstr(is_cascade ? "a cascade cannot run by blocks" : "more than linear"));
}

INSTANTIATE_TEST_SUITE_P(Fixtures, BlocksOf, testing::ValuesIn(names_in(fixture(""))),
                         [](const auto& each) { return each.param; });

TEST(Blocks, RunTheSamePassesForEachTile) {
  const Task task(load_model_folder(fixture("folds_and_mirrors") / "model"));
  for (const char* passes : {"3", "auto"}) {
    expect_as_whole(task, scan_for("folds_and_mirrors"),
                    {.step_size = 1, .passes = Passes::parse(passes)});
  }
}

TEST(Blocks, RunOnAten) {
  expect_as_whole(Task(load_model_folder(fixture("nearest") / "model")), scan_for("nearest"),
                  {.backend = Backend::kAten, .step_size = 1, .mirror = false});
}

TEST(Blocks, AverageModelsOfDifferentAxes) {
  expect_as_whole(
      load_task({fixture("slices_of_a_volume") / "model", fixture("nearest") / "model"}),
      scan_for("nearest"), {.mirror = false});
}

class SharedBlocks : public testing::Test {
 protected:
  Task task_{load_model_folder(fixture("nearest") / "model")};
  Image scan_ = scan_for("nearest");
  Session session_{{.predictor = {.step_size = 1, .mirror = false}}};
  ScanResult whole_ = session_.run(task_, scan_, {.probabilities = true});
};

TEST_F(SharedBlocks, ComeOnceWhateverTheNumberOfParts) {
  for (const int parts : {2, 3, 7, 40}) {
    Gathered gathered(scan_.shape, 3);
    VolumeSink sink = gathered.sink({8, 8, 8});
    sink.write_labels = [write = sink.write_labels](const Box& block, const LabelMap& labels) {
      for (const int64_t start : block.origin) EXPECT_EQ(start % 8, 0);
      write(block, labels);
    };
    for (int part = 0; part < parts; ++part) {
      // The shares do not depend on the blocks, which each machine chooses by its own memory.
      session_.run_blocks(task_, source_of(scan_), sink,
                          {.block_size = part % 2 == 0 ? 8 : 0, .parts = parts, .part = part});
    }
    gathered.expect_as(whole_);
  }
}

TEST_F(SharedBlocks, ResumeWithBlocksOfAnotherSize) {
  Gathered gathered(scan_.shape, 3);
  VolumeSink sink = gathered.sink({4, 4, 4});
  sink.has_chunk = [&](const Box& chunk) {
    return gathered.visits[offset_in(gathered.whole, chunk.origin)] > 0;
  };
  const auto is_half_done = [&] { return std::ranges::count(gathered.visits, 1) > 4000; };
  EXPECT_THROW(session_.run_blocks(task_, source_of(scan_), sink,
                                   {.block_size = 8, .should_stop = is_half_done}),
               Cancelled);
  EXPECT_GT(session_.run_blocks(task_, source_of(scan_), sink, {.block_size = 4}).blocks.resumed,
            50);
  gathered.expect_as(whole_);
}

TEST_F(SharedBlocks, RefuseWhatCannotWork) {
  Gathered gathered(scan_.shape, 3);
  VolumeSource source = source_of(scan_);
  EXPECT_THROW(session_.run_blocks(task_, source, {}), OptionError);
  EXPECT_THROW(session_.run_blocks(task_, source, gathered.sink(), {.parts = 2, .part = 2}),
               OptionError);
  EXPECT_THAT(message_of<InputError>([&] {
                Session({.memory_limit = 1'000'000}).run_blocks(task_, source, gathered.sink());
              }),
              HasSubstr("but the limit is"));
  scan_.voxels[5000] = NAN;
  EXPECT_THAT(message_of<InputError>([&] { session_.run_blocks(task_, source, gathered.sink()); }),
              HasSubstr("NaN"));
  source.channels = 2;
  EXPECT_THAT(message_of<InputError>([&] { session_.run_blocks(task_, source, gathered.sink()); }),
              HasSubstr("takes 1 channel"));
  EXPECT_THAT(gathered.visits, testing::Each(0));
}

}  // namespace
}  // namespace tileseg
