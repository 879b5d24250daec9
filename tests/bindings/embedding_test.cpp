// Buffers in memory, callbacks and threads.
#include <atomic>
#include <latch>
#include <thread>

#include "bindings/fixture_case.h"

namespace tileseg {
namespace {

TEST(Embedding, TakesFloatsWithoutACopyAndOtherTypesByValue) {
  const FixtureCase given("folds_and_mirrors");
  const Image& file = given.scan.image;
  Predictor predictor(given.model.model);
  const std::vector<float> floats(file.voxels.begin(), file.voxels.end());
  const Image borrowed = make_image(floats.data(), file.shape, file.spacing);
  EXPECT_EQ(borrowed.voxels.data(), floats.data());
  const LabelMap labels = predictor.predict(borrowed).labels;
  EXPECT_LE(share_that_differs(labels.voxels, given.expected.voxels), kLabelTolerance);
  EXPECT_EQ(largest_difference(floats, file.voxels), 0);

  const std::vector<double> doubles(floats.begin(), floats.end());
  const Image converted = make_image(doubles.data(), file.shape, file.spacing);
  EXPECT_EQ(share_that_differs(predictor.predict(converted).labels.voxels, labels.voxels), 0);
  for (const Shape& shape : {Shape{0, 1, 1}, {-2, -2, 1}, {1L << 30U, 1L << 30U, 1L << 30U}})
    EXPECT_THROW(make_image(doubles.data(), shape, file.spacing), InputError);
}

TEST(Embedding, ReportsEachTileAndStopsWithinOne) {
  const FixtureCase given("folds_and_mirrors");
  Predictor predictor(given.model.model);
  std::vector<int64_t> done;
  Request request{.on_progress = [&](int64_t tiles_done, int64_t) { done.push_back(tiles_done); }};
  const Prediction whole = predictor.predict(given.scan.image, request);
  ASSERT_EQ(std::ssize(done), whole.report.tiles + 1);

  done.clear();
  int asked_in_second_tile = 0;
  request.should_stop = [&] { return done.back() == 1 && ++asked_in_second_tile == 2; };
  EXPECT_THROW(predictor.predict(given.scan.image, request), Cancelled);
  EXPECT_THAT(done, ElementsAre(0, 1));
  EXPECT_EQ(
      share_that_differs(predictor.predict(given.scan.image).labels.voxels, whole.labels.voxels),
      0);
}

TEST(Embedding, OneModelServesPredictorsOnSeveralThreads) {
  const FixtureCase given("folds_and_mirrors");
  constexpr int kThreads = 4;
  const auto options = [](int thread) {
    return PredictorOptions{.backend = thread == 0 ? Backend::kAten : Backend::kAuto,
                            .step_size = 1};
  };
  std::array<Prediction, kThreads> found;
  std::latch together(kThreads + 1);
  std::atomic<bool> stop = false;
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads + 1);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        together.arrive_and_wait();
        Predictor predictor(given.model.model, options(thread));
        found.at(thread) = predictor.predict(given.scan.image, {.probabilities = true});
        stop = true;
      });
    }
    threads.emplace_back([&] {
      together.arrive_and_wait();
      Predictor predictor(given.model.model);
      const auto until_stopped = [&] {
        while (true)
          predictor.predict(given.scan.image, {.should_stop = [&] { return stop.load(); }});
      };
      EXPECT_THROW(until_stopped(), Cancelled);
    });
  }
  for (int thread = 0; thread < kThreads; ++thread) {
    const Prediction alone = Predictor(given.model.model, options(thread))
                                 .predict(given.scan.image, {.probabilities = true});
    EXPECT_EQ(largest_difference(found.at(thread).probabilities, alone.probabilities), 0);
  }
}

TEST(Embedding, TakesBackItsOwnNetworkInput) {
  for (const std::string name : {"cascade", "regions", "slices_of_a_volume"}) {
    const FixtureCase given(name);
    const Image& image = given.scan.image;
    const Model& model = given.model.model;
    std::optional<LabelMap> earlier;
    if (name == "cascade") earlier = read_labels(given.folder / "previous/scan.nii.gz", given.scan);
    const PreparedScan prepared(model, image, earlier ? &*earlier : nullptr);
    const auto adopted = [&](const Box& crop) {
      return PreparedScan::from_network_input(model, prepared.network_input(), image.shape,
                                              image.spacing, crop);
    };
    Predictor predictor(model);
    EXPECT_EQ(share_that_differs(predictor.predict(adopted(prepared.crop())).labels.voxels,
                                 predictor.predict(prepared).labels.voxels),
              0);
    EXPECT_THROW(adopted({{}, {2, 2, 2}}), InputError);
    EXPECT_THROW(adopted({{1000, 0, 0}, prepared.crop().shape}), InputError);
  }
}

TEST(Embedding, ListedCasesKeepTheirOrderAndTheirOwnOutputs) {
  const FixtureCase given("nearest");
  const TemporaryFolder folder;
  const fs::path scan = given.folder / "in/scan_0000.nii.gz";
  ModelSet models(given.model);
  const std::vector<CaseResult> results =
      predict_batch(models, {.output = folder / "out",
                             .statistics = true,
                             .cases = {{{scan}, folder / "z/mask.nii.gz"},
                                       {{scan}, folder / "a/twice.nii.gz"},
                                       {{scan}},
                                       {{scan}, folder / "a/twice.nrrd"}}});
  EXPECT_THAT(names_in(folder / "z"), ElementsAre("mask.nii.gz", "mask_statistics.csv"));
  EXPECT_EQ(read_file(folder / "z/mask.nii.gz"), read_file(folder / "out/scan.nii.gz"));
  for (const size_t index : {1, 3}) EXPECT_THAT(results.at(index).error, HasSubstr("one result"));
}

}  // namespace
}  // namespace tileseg
