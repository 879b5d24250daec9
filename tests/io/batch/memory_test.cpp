// The machine's limits, and batches within them.
#include <omp.h>
#include <sched.h>

#include "batch/unbound_thread.h"
#include "files/process_memory.h"
#include "formats/formats.h"
#include "support/checks.h"
#include "support/files.h"
#include "tileseg/batch.h"
#include "tileseg/dataset.h"
#include "tileseg/resources.h"
#include "tileseg/scan.h"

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
  write_file(root / "sys/fs/cgroup/job/step/memory.high", "4000000\n");
  EXPECT_EQ(available_resources(root.path()).memory_bytes, 4'000'000);

  write_file(root / "proc/self/cgroup", "5:memory:/docker/abc\n3:cpuacct,cpu:/docker/abc\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(available_resources(root.path()).cores, machine.cores);
  EXPECT_EQ(available_resources(root.path()).memory_bytes, 7'000'000);
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(available_resources(root.path()).cores, 1);
}

/// Sets a variable until the end of the scope.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value, 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() {
    unsetenv(name_);
    if (before_) setenv(name_, before_->c_str(), 1);
  }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

TEST(Resources, FollowTheSlurmJobsMemory) {
  const int64_t machine = available_resources().memory_bytes;
  const Variable cpus("SLURM_CPUS_ON_NODE", "3");
  const Variable gpus("SLURM_GPUS_ON_NODE", "2");
  const auto with = [](const char* name, const char* value) {
    const Variable memory(name, value);
    return available_resources().memory_bytes;
  };
  EXPECT_EQ(with("SLURM_MEM_PER_NODE", "50"), 52'428'800);
  EXPECT_EQ(with("SLURM_MEM_PER_CPU", "10"), 31'457'280);
  EXPECT_EQ(with("SLURM_MEM_PER_GPU", "10"), 20'971'520);
  for (const char* no_limit : {"0", "", "4G", "-1", "99999999999999"})
    EXPECT_EQ(with("SLURM_MEM_PER_NODE", no_limit), machine) << no_limit;
}

int cores_of_this_thread() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  return CPU_COUNT(&allowed);
}

/// Binds this thread as libgomp does. The exit status tells which check failed.
[[noreturn]] void count_cores_from_a_bound_thread() {
  const int all = omp_get_num_procs();
  omp_get_num_places();  // LLVM's library binds the thread here
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof(one), &one);
  if (available_resources("/no cgroups").cores != all) std::_Exit(1);
  if (const UnboundThread unbound; cores_of_this_thread() != all) std::_Exit(2);
  std::_Exit(cores_of_this_thread() == 1 ? 0 : 3);
}

TEST(Resources, KeepTheirCoresWhenOpenMpBindsTheCallingThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // OpenMP reads its variables at the start
  const Variable bind("OMP_PROC_BIND", "true");
  EXPECT_EXIT(count_cores_from_a_bound_thread(), testing::ExitedWithCode(0), "");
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
  options_.save_uncertainty = true;  // This keeps the cases from running in blocks.
  const int64_t uncropped = plan_batch(models_, options_).cases[0].peak_bytes;
  options_.memory_limit = uncropped - 1'000'000'000;
  std::set<std::string> started;
  const std::vector<CaseResult> results = predict_batch(
      models_, options_,
      {.on_progress = [&](const std::string& name, int64_t, int64_t) { started.insert(name); }});
  EXPECT_THAT(started, ElementsAre("cropped"));
  EXPECT_EQ(results[0].status, CaseResult::Status::kWritten);
  EXPECT_THAT(results[1].error, testing::ContainsRegex("full.nii.gz: the case needs [0-9.]+ GB"));
  EXPECT_THAT(results[1].error, HasSubstr("`save_uncertainty` cannot run by blocks"));
}

TEST_F(LimitedBatch, RunsInBlocksOnlyWhatDoesNotFit) {
  add_scan("large", {2, 800, 800}, 5);
  add_scan("small", {8, 8, 8}, 5);
  options_.memory_limit = plan_batch(models_, options_).cases[0].peak_bytes - 500'000'000;
  const BatchPlan plan = plan_batch(models_, options_);
  EXPECT_LE(plan.peak_bytes, options_.memory_limit);
  EXPECT_THAT(plan.notices, testing::Contains(HasSubstr("large runs in blocks of")));
  const std::vector<CaseResult> results = predict_batch(models_, options_);
  EXPECT_EQ(results[0].error, "");
  EXPECT_TRUE(results[0].blocks);
  EXPECT_FALSE(results[1].blocks);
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

TEST_F(LimitedBatch, RefusesWhatCannotBeMappedWithinAUlimit) {
  const Shape shape{2, 800, 800};
  add_scan("full", shape, voxel_count(shape));
  options_.save_uncertainty = true;  // This keeps the case from running in blocks.
  constexpr int64_t kRoom = 1'000'000'000;
  for (const auto& [resource, mapped] :
       {std::pair{RLIMIT_AS, "VmSize:"}, std::pair{RLIMIT_DATA, "VmData:"}}) {
    rlimit usual{};
    ASSERT_EQ(getrlimit(resource, &usual), 0);
    const rlimit tight{static_cast<rlim_t>(process_status(mapped) * 1024 + kRoom), usual.rlim_max};
    ASSERT_EQ(setrlimit(resource, &tight), 0);
    const int64_t room = available_resources().memory_bytes - resident_bytes();
    const BatchPlan plan = plan_batch(models_, options_);
    setrlimit(resource, &usual);
    EXPECT_NEAR(room, kRoom, 5'000'000);
    EXPECT_LT(plan.memory_limit, plan.cases[0].peak_bytes);
  }
}

TEST_F(LimitedBatch, UnderATightAddressSpaceCasesThatFitAloneTakeTurns) {
  for (const char* name : {"a", "b", "c"}) add_scan(name, {8, 8, 8}, 512);
  options_.readers = options_.writers = 50;
  const int threads = thread_count();
  set_thread_count(16);  // Their stacks fit, but not a heap for each.
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  const rlimit tight{static_cast<rlim_t>(process_status("VmSize:") * 1024 + 700'000'000),
                     usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  const BatchPlan plan = plan_batch(models_, options_);
  setrlimit(RLIMIT_AS, &usual);
  set_thread_count(threads);
  EXPECT_LE(plan.peak_bytes, plan.memory_limit);
  EXPECT_EQ(plan.cases_at_once, 1);
}

TEST_F(LimitedBatch, PackedWeightsComeBackAfterTheirRelease) {
  Predictor predictor(load_model_folder(fixture("folds_and_mirrors") / "model").model);
  const Image scan =
      read_scan({fixture("nearest") / "in/scan_0000.nii.gz"}, ImageReader::kSimpleItk, 1).image;
  const int64_t working = predictor.working_bytes();
  const Prediction first = predictor.predict(scan, {.probabilities = true});
  predictor.release_working_memory();
  EXPECT_EQ(predictor.working_bytes(), working);
  const Prediction second = predictor.predict(scan, {.probabilities = true});
  EXPECT_EQ(largest_difference(first.probabilities, second.probabilities), 0);
}

TEST_F(LimitedBatch, ASecondBatchFitsWhereTheFirstDid) {
  if (available_instruction_sets().empty()) GTEST_SKIP() << "ATen keeps no working memory";
  ModelFolder folder = load_model_folder(fixture("nearest") / "model");
  Network network = folder.model.network();
  network.patch = {128, 128, 128};
  folder.model = Model(folder.model.pipeline(), network, folder.model.folds());
  ModelSet models(folder, {.mirror = false});
  const int64_t working = models.predictor(0, 0).working_bytes();
  ASSERT_GT(working, 200'000'000);
  add_scan("a", {8, 8, 8}, 512);
  // What the first batch pages in, such as the libraries' code, stays resident.
  options_.memory_limit = plan_batch(models, options_).peak_bytes + working / 2;
  EXPECT_EQ(predict_batch(models, options_).at(0).error, "");
  EXPECT_EQ(predict_batch(models, options_).at(0).error, "");
}

}  // namespace
}  // namespace tileseg
