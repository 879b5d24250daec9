// The public API's contracts.
#include <thread>

#include "diagnosis/synthetic_model.h"
#include "support/checks.h"

namespace tileseg {
namespace {

Model small_model(const Pipeline& pipeline = {}, int64_t inputs = 1) {
  return make_model({.input_channels = inputs,
                     .patch = {4, 8, 8},
                     .stages = {{.features = 4, .stride = {1, 1, 1}}, {4}},
                     .pipeline = pipeline});
}

TEST(Predictor, ReportsEveryTileAndLeavesTheScanAlone) {
  const Image scan = random_image(1, {6, 8, 12});
  std::vector<int64_t> done;
  const auto note = [&](int64_t count, int64_t tiles) {
    EXPECT_EQ(tiles, 4);
    done.push_back(count);
  };
  Predictor(small_model({.channels = {{.scheme = Normalization::Scheme::kZScore}}}))
      .predict(scan, {.on_progress = note});
  EXPECT_THAT(done, ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(largest_difference(scan.voxels, random_image(1, scan.shape).voxels), 0);
}

TEST(Predictor, StopsWithinATileAndWorksAfterwards) {
  Predictor predictor(small_model({.mirror_axes = {0, 1, 2}}));
  const Image scan = random_image(1, {4, 8, 8});
  const LabelMap before = predictor.predict(scan).labels;
  int passes = 0;
  EXPECT_THROW(predictor.predict(scan, {.should_stop = [&] { return ++passes == 3; }}), Cancelled);
  EXPECT_EQ(passes, 3);
  EXPECT_EQ(share_that_differs(predictor.predict(scan).labels.voxels, before.voxels), 0);
}

TEST(Predictor, SharesAModelBetweenThreads) {
  const Model model = small_model();
  const Image scan = random_image(1, {9, 12, 12});
  std::array<LabelMap, 3> labels;
  {
    std::vector<std::jthread> threads;
    threads.reserve(labels.size());
    for (LabelMap& each : labels)
      threads.emplace_back([&] { each = Predictor(model).predict(scan).labels; });
  }
  const LabelMap alone = Predictor(model).predict(scan).labels;
  for (const LabelMap& each : labels) EXPECT_EQ(share_that_differs(each.voxels, alone.voxels), 0);
}

TEST(Predictor, RefusesScansThatDoNotFit) {
  Predictor predictor(small_model());
  const auto refusal = [&](const Image& scan) {
    return message_of<InputError>([&] { predictor.predict(scan); });
  };
  EXPECT_THAT(refusal(random_image(2, {4, 4, 4})), HasSubstr("channels"));
  Image scan = random_image(1, {4, 4, 4});
  EXPECT_THAT(refusal({1, {4, 4, 5}, {1, 1, 1}, scan.voxels}), HasSubstr("shape"));
  EXPECT_THAT(refusal({1, {4, 4, 4}, {1, 0, 1}, scan.voxels}), HasSubstr("spacing"));
  EXPECT_THROW(predictor.predict(PreparedScan(small_model(), scan)), InputError);
  scan.voxels[9] = NAN;
  EXPECT_THAT(refusal(scan), HasSubstr("NaN"));
}

TEST(Predictor, ACascadeNeedsLabelsOfItsPreviousStage) {
  const Model model = small_model({.channels = {{}}, .previous_stage_labels = {1, 2}}, 3);
  const Image scan = random_image(1, {1, 1, 2});
  std::array<uint16_t, 2> values{0, 2};
  const LabelMap labels{scan.shape, Buffer<uint16_t>(values)};
  EXPECT_NO_THROW(PreparedScan(model, scan, &labels));
  EXPECT_THROW(PreparedScan(model, scan), InputError);
  EXPECT_THROW(PreparedScan(small_model(), scan, &labels), InputError);
  EXPECT_THROW(PreparedScan(model, random_image(1, {1, 2, 1}), &labels), InputError);
  values[0] = 3;
  EXPECT_THROW(PreparedScan(model, scan, &labels), InputError);
}

TEST(Predictor, EstimatesFromShapesAloneAndNotByClassesTimesVolume) {
  const Predictor predictor(
      make_model({.classes = 118,
                  .patch = {4, 8, 8},
                  .stages = {{.features = 4, .stride = {1, 1, 1}}, {4}},
                  .folds = 3,
                  .pipeline = {.logit_resampling = {.all_axes = Interpolation::kSpline1},
                               .mirror_axes = {0, 2}}}));
  const Estimate shorter = predictor.estimate({10, 12, 12}, {1, 1, 1});
  EXPECT_EQ(shorter.tiles, 4 * 2 * 2);
  EXPECT_EQ(shorter.passes, shorter.tiles * 3 * 4);
  const Estimate longer = predictor.estimate({100, 12, 12}, {1, 1, 1});
  EXPECT_LE(longer.predicting_bytes - shorter.predicting_bytes, 16 * 90 * 12 * 12);
}

TEST(Options, AreChecked) {
  for (const double step : {0.0, 1.01, std::nan("")}) {
    EXPECT_THROW(PredictorOptions{.step_size = step}.check(), OptionError);
  }
  for (const char* name : {"mps", "cuda:", "cuda:-1", "cuda:1x", ""})
    EXPECT_THROW(Device::parse(name), OptionError);
  EXPECT_THAT(message_of<ComputeError>(
                  [] { Predictor(small_model(), {.device = Device::parse("cuda:99")}); }),
              HasSubstr("cuda:99"));
}

TEST(Model, RefusesPartsThatDoNotFit) {
  const Model good = small_model();
  Network network = good.network();
  network.patch = {5, 8, 8};
  EXPECT_THAT(message_of<ModelError>([&] { Model(good.pipeline(), network, good.folds()); }),
              HasSubstr("patch size"));
  network = good.network();
  network.layers[3].inputs = {1};  // the norm overwrites this value
  EXPECT_THAT(message_of<ModelError>([&] { Model(good.pipeline(), network, good.folds()); }),
              HasSubstr("read elsewhere"));
  std::vector<FoldWeights> folds = good.folds();
  folds[0][0].weight = Buffer<float>(3);
  EXPECT_THROW(Model(good.pipeline(), good.network(), folds), ModelError);
  EXPECT_THROW(small_model({.transpose = {0, 0, 1}}), ModelError);
  EXPECT_THROW(small_model({.region_labels = {1}}), ModelError);
}

}  // namespace
}  // namespace tileseg
