// The bounds on memory, against the bytes that are really allocated.
#include "batch/memory_budget.h"
#include "io/batch/allocation_count.h"
#include "io/made_images.h"
#include "tileseg/model_input.h"
#include "tileseg/postprocessing.h"

namespace tileseg {
namespace {

/// Tables along each axis, and lines of voxels. The budget sets 20 MB aside for such things.
constexpr int64_t kEngineSmallChange = 150'000;
/// Those, the tables by label, and the buffers of streams and of zlib.
constexpr int64_t kBatchSmallChange = 3'000'000;

/// The values again and again, so that volumes outweigh the small change.
template <class T>
Buffer<T> repeated(const Buffer<T>& values, const Shape& from, const Shape& to) {
  const int64_t channels = values.size() / voxel_count(from);
  Buffer<T> larger(channels * voxel_count(to));
  for (int64_t i = 0; i < larger.size(); ++i) {
    const int64_t channel = i / voxel_count(to);
    const int64_t z = i / (to[1] * to[2]) % to[0] % from[0];
    const int64_t y = i / to[2] % to[1] % from[1];
    larger[i] = values[((channel * from[0] + z) * from[1] + y) * from[2] + i % to[2] % from[2]];
  }
  return larger;
}

/// A byte for each of its voxels is more than the small change.
Shape enlarged(Shape shape) {
  for (int axis = 0; voxel_count(shape) < kEngineSmallChange; axis = (axis + 1) % 3) {
    if (shape[axis] > 1) shape[axis] += shape[axis] / 4 + 1;
  }
  return shape;
}

/// What the dry run allows a batch beyond what the process holds, and the models' working memory.
int64_t room_for_cases(const ModelSet& models, const BatchOptions& options) {
  const OutputPlan outputs(models.task(), options);
  const BatchInputs inputs(models, options, outputs);
  const MemoryBudget budget(inputs, models, outputs, options);
  return budget.plan().peak_bytes - budget.fixed_bytes();
}

/// The working memory is taken by a first run. Returns the results of the second.
std::vector<CaseResult> expect_within_the_plan(ModelSet& models, const BatchOptions& options) {
  predict_batch(models, options);
  fs::remove_all(options.output);
  const int64_t room = room_for_cases(models, options);
  std::vector<CaseResult> results;
  const int64_t peak = peak_allocation_of([&] { results = predict_batch(models, options); });
  EXPECT_LE(peak, room + models.predictor(0, 0).working_bytes() + kBatchSmallChange);
  return results;
}

TEST(AllocationCount, SeesTheHeapAndMappings) {
  for (const int64_t bytes : {1'000'000, 30'000'000}) {
    EXPECT_NEAR(peak_allocation_of([&] { const Buffer<char> buffer(bytes); }), bytes, 10'000);
    EXPECT_NEAR(peak_allocation_of([&] { const std::vector<char> vector(bytes); }), bytes, 10'000);
  }
}

class Allocations : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (available_instruction_sets().empty()) GTEST_SKIP() << "the bounds are the tuned backend's";
  }

  fs::path files_ = fixture(GetParam());
  ModelFolder folder_ = load_model_folder(files_ / "model");
  bool is_cascade_ = !folder_.previous_stage.empty();
  ModelSet models_{folder_, {.step_size = 1, .mirror = false}};
};

TEST_P(Allocations, StayWithinTheEstimate) {
  const Scan small = read_scan_for(folder_, list_cases(folder_, files_ / "in").at(0).inputs);
  const Shape shape = enlarged(small.image.shape);
  const Image scan{small.image.channels, shape, small.image.spacing,
                   repeated(small.image.voxels, small.image.shape, shape)};
  LabelMap earlier{shape, {}};
  if (is_cascade_) {
    const LabelMap labels = read_labels(files_ / "previous/scan.nii.gz", small);
    earlier.voxels = repeated(labels.voxels, labels.shape, shape);
  }
  Predictor& predictor = models_.predictor(0, 0);
  const auto prepare = [&] { return predictor.prepare(scan, is_cascade_ ? &earlier : nullptr); };
  const Estimate bound = predictor.estimate(shape, scan.spacing);

  // Scratch space grows in huge pages, and the last one of each kind is only partly used.
  constexpr int64_t kRounding = int64_t{4} << 20U;
  EXPECT_LE(peak_allocation_of([&] { predictor.predict(prepare()); }),
            std::max(bound.preparing_bytes, bound.predicting_bytes) + predictor.working_bytes() +
                kRounding + kBatchSmallChange);
  EXPECT_LE(peak_allocation_of(prepare), bound.preparing_bytes + kEngineSmallChange);

  const std::vector<std::pair<Request, int64_t>> requests{
      {{}, 0},
      {{.on_probabilities = [](const ProbabilityBlock&) {}}, bound.probability_bytes},
      {{.fold_labels = true}, bound.fold_label_bytes}};
  for (const auto& [request, more] : requests) {
    const int64_t peak = peak_allocation_of([&] { predictor.predict(prepare(), request); });
    EXPECT_LE(peak,
              std::max(bound.preparing_bytes, bound.predicting_bytes + more) + kEngineSmallChange);
    EXPECT_GT(peak, 2 * voxel_count(shape));
  }
}

TEST(AutoPassesAllocations, StayWithinTheWorkingMemory) {
  const Model model = load_model_folder(fixture("folds_and_mirrors") / "model").model;
  const Image scan =
      read_scan({fixture("folds_and_mirrors") / "in/scan_0000.nii.gz"}, ImageReader::kSimpleItk, 1)
          .image;
  const auto peak_and_bound = [&](Passes passes) {
    Predictor predictor(model, {.passes = passes});
    predictor.predict(scan);
    return std::pair(peak_allocation_of([&] { predictor.predict(scan); }),
                     predictor.working_bytes());
  };
  const auto [usual_peak, usual_bound] = peak_and_bound({});
  const auto [peak, bound] = peak_and_bound({Passes::kAuto});
  EXPECT_GT(peak, usual_peak);
  EXPECT_LE(peak - usual_peak, bound - usual_bound + kEngineSmallChange);
}

TEST_P(Allocations, StayWithinTheDryRunsBound) {
  const TemporaryFolder out;
  const std::vector<CaseResult> results =
      expect_within_the_plan(models_, {.input = files_ / "in",
                                       .output = out / "masks",
                                       .previous_stage = is_cascade_ ? files_ / "previous" : "",
                                       .save_probabilities = true,
                                       .statistics = true,
                                       .keep_largest = true});
  EXPECT_EQ(results.at(0).error, "");
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Allocations, testing::ValuesIn(names_in(fixture(""))),
                         [](const auto& each) { return each.param; });

class BatchAllocations : public testing::Test {
 protected:
  TemporaryFolder folder_;
  ModelSet models_{load_model_folder(fixture("folds_and_mirrors") / "model"),
                   {.step_size = 1, .mirror = false}};
  BatchOptions options_{.input = folder_ / "in", .output = folder_ / "out"};
};

TEST_F(BatchAllocations, OfALargeScanStayWithinTheBoundForEachOutput) {
  if (available_instruction_sets().empty()) GTEST_SKIP() << "the bounds are the tuned backend's";
  write_counting(options_.input / "large.nii.gz", {128, 128, 128}, {.spacing = {0.3, 0.3, 0.3}});
  EXPECT_EQ(expect_within_the_plan(models_, options_).at(0).error, "");
  for (const auto output :
       {&BatchOptions::save_probabilities, &BatchOptions::save_uncertainty, &BatchOptions::preview,
        &BatchOptions::statistics, &BatchOptions::keep_largest}) {
    BatchOptions options = options_;
    options.*output = true;
    EXPECT_EQ(expect_within_the_plan(models_, options).at(0).error, "");
  }
}

TEST_F(BatchAllocations, OfBlocksStayWithinTheBound) {
  if (available_instruction_sets().empty()) GTEST_SKIP() << "the bounds are the tuned backend's";
  write_counting(options_.input / "large.ome.zarr", {200, 300, 300}, {.spacing = {0.2, 0.2, 0.2}});
  options_.format = "ome.zarr";
  options_.block_size = 256;
  for (const bool stores_probabilities : {false, true}) {
    options_.probability_store = stores_probabilities;
    EXPECT_EQ(expect_within_the_plan(models_, options_).at(0).error, "");
  }
}

TEST_F(BatchAllocations, OfAReportOnFiftyThousandCasesStayWithinTheBound) {
  constexpr int kCases = 50'000;
  write_file(options_.input / "empty.nii.gz", "");
  for (int i = 1; i < kCases; ++i) {
    fs::create_symlink("empty.nii.gz",
                       options_.input / ("a_case_with_a_long_name_" + std::to_string(i) + ".nii"));
  }
  options_.report = folder_ / "reports/";
  // The list of cases is there before the budget is made, which finds it resident.
  const OutputPlan outputs(models_.task(), options_);
  std::unique_ptr<BatchInputs> inputs;
  const int64_t listing = peak_allocation_of(
      [&] { inputs = std::make_unique<BatchInputs>(models_, options_, outputs); });
  const MemoryBudget budget(*inputs, models_, outputs, options_);
  const int64_t room = budget.plan().peak_bytes - budget.fixed_bytes();
  const int64_t peak =
      peak_allocation_of([&] { EXPECT_EQ(predict_batch(models_, options_).size(), kCases); });
  EXPECT_LE(peak, listing + room + kBatchSmallChange);
  EXPECT_LE(room, kCases * 5000);
}

TEST(PostprocessingAllocations, AreTwelveBytesForEachRun) {
  LabelMap labels = counting_labels({100, 100, 300}, 7);
  EXPECT_LE(peak_allocation_of([&] { Postprocessing::keep_largest().apply(labels); }),
            12 * labels.voxels.size() + kBatchSmallChange);
}

}  // namespace
}  // namespace tileseg
