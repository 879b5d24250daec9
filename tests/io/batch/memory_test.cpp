// The machine's limits, and batches within them.
#include "formats/formats.h"
#include "support/checks.h"
#include "support/files.h"
#include "tileseg/batch.h"
#include "tileseg/dataset.h"
#include "tileseg/resources.h"

namespace tileseg {
namespace {

TEST(Resources, FollowTheTightestGroupOfEitherCgroupVersion) {
  const TemporaryFolder root;
  const Resources machine = available_resources(root.path());
  EXPECT_GT(machine.memory_bytes, 100'000'000);

  write_file(root / "proc/self/cgroup", "0::/job/step\n");
  write_file(root / "sys/fs/cgroup/job/step/memory.max", "max\n");
  write_file(root / "sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(available_resources(root.path()).cores, machine.cores);
  EXPECT_EQ(available_resources(root.path()).memory_bytes, machine.memory_bytes);
  write_file(root / "sys/fs/cgroup/job/memory.max", "5000000\n");
  write_file(root / "sys/fs/cgroup/job/cpu.max", "50000 100000\n");
  EXPECT_EQ(available_resources(root.path()).cores, 1);
  EXPECT_EQ(available_resources(root.path()).memory_bytes, 5'000'000);

  write_file(root / "proc/self/cgroup", "5:memory:/docker/abc\n3:cpuacct,cpu:/docker/abc\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(available_resources(root.path()).cores, machine.cores);
  EXPECT_EQ(available_resources(root.path()).memory_bytes, 7'000'000);
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(available_resources(root.path()).cores, 1);
}

class LimitedBatch : public testing::Test {
 protected:
  /// A scan whose nonzero region is its first `filled` voxels.
  void add_scan(const std::string& name, const Shape& shape, int64_t filled) const {
    Buffer<uint16_t> values(voxel_count(shape));
    std::fill(std::fill_n(values.begin(), filled, 1), values.end(), 0);
    fs::create_directories(options_.input);
    write_image(options_.input / (name + ".nii.gz"), {.shape = shape}, StoredLabels(values));
  }

  TemporaryFolder folder_;
  BatchOptions options_{.input = folder_ / "in", .output = folder_ / "out"};
  ModelSet models_{load_model_folder(fixture("many_labels") / "model")};
};

TEST_F(LimitedBatch, RefusesBeforeTheNetworkOnlyWhatIsTooLargeOnceCropped) {
  // Two such planes of 300 classes take 1.5 GB.
  const Shape shape{2, 800, 800};
  add_scan("cropped", shape, 5);
  add_scan("full", shape, voxel_count(shape));
  const int64_t uncropped = plan_batch(models_, options_).cases[0].peak_bytes;
  options_.memory_limit = uncropped - 1'000'000'000;
  std::set<std::string> started;
  const std::vector<CaseResult> results = predict_batch(
      models_, options_,
      {.on_progress = [&](const std::string& name, int64_t, int64_t) { started.insert(name); }});
  EXPECT_THAT(started, ElementsAre("cropped"));
  EXPECT_EQ(results[0].status, CaseResult::Status::kWritten);
  EXPECT_THAT(results[1].error, testing::ContainsRegex("full.nii.gz: the case needs [0-9.]+ GB"));
}

TEST_F(LimitedBatch, OverlapsFewerCasesToKeepWithinTheLimit) {
  for (const char* name : {"a", "b", "c"}) add_scan(name, {800, 100, 100}, 1);
  const BatchPlan roomy = plan_batch(models_, options_);
  EXPECT_EQ(roomy.cases_at_once, 3);
  options_.memory_limit = roomy.cases[2].peak_bytes + 20'000'000;
  const BatchPlan tight = plan_batch(models_, options_);
  EXPECT_EQ(tight.cases_at_once, 1);
  EXPECT_LE(tight.peak_bytes, options_.memory_limit);
}

TEST_F(LimitedBatch, CountsWhatCasesHoldWhileTheyWaitToBeWritten) {
  const Shape shape{100, 100, 100};
  for (const char* name : {"a", "b", "c"}) add_scan(name, shape, 1);
  const Dataset dataset = parse_dataset_json(models_.first_member().dataset_json);
  options_.probability_maps.assign(dataset.label_names.begin(), dataset.label_names.begin() + 50);
  const BatchPlan plan = plan_batch(models_, options_);
  ASSERT_EQ(plan.cases_at_once, 3);
  EXPECT_GT(plan.peak_bytes - plan.cases[2].peak_bytes, voxel_count(shape) * 2 * 50 * 4);
}

}  // namespace
}  // namespace tileseg
