// Batches that meet failing devices, full disks and stops, and the report on them.
#include <sys/resource.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "files/process_memory.h"
#include "files/staged_files.h"
#include "formats/formats.h"
#include "io/batch_fixture.h"
#include "labels/consensus.h"
#include "task/replica_pool.h"

namespace tileseg {
namespace {

using Json = nlohmann::json;
using Resilience = Batch;

TEST(Replicas, LetAWaitingCaseStopAndTakeAFailedDeviceBack) {
  ReplicaPool pool(2);
  bool is_broken = true;
  size_t used = 0;
  const auto work = [&](const std::vector<size_t>& replicas) {
    if (replicas[0] == 0 && is_broken) throw DeviceError("full");
    used = replicas[0];
  };
  EXPECT_EQ(pool.run(work).size(), 1);
  pool.run([&](const auto&) { EXPECT_THROW(pool.run(work, [] { return true; }), Cancelled); });
  is_broken = false;
  pool.run(work);
  EXPECT_EQ(used, 1);
  pool.reinstate();
  pool.run(work);
  EXPECT_EQ(used, 0);
}

TEST(Replicas, OneThatFailsWhereAnotherSucceedsGetsNoMoreWork) {
  ReplicaPool pool(2);
  std::vector<size_t> asked;
  const auto first_is_broken = [&](const std::vector<size_t>& replicas) {
    asked.insert(asked.end(), replicas.begin(), replicas.end());
    if (replicas[0] == 0) throw DeviceError("fell off the bus");
  };
  EXPECT_THAT(pool.run_together(first_is_broken), ElementsAre(std::pair(0, "fell off the bus")));
  EXPECT_TRUE(pool.run(first_is_broken).empty());
  EXPECT_THAT(asked, ElementsAre(0, 1, 0, 1, 1));
}

TEST(Replicas, ACaseThatFailsEverywhereOrByItsOwnFaultRetiresNone) {
  ReplicaPool pool(2);
  int calls = 0;
  EXPECT_THROW(pool.run([&](const auto&) { throw DeviceError(std::to_string(++calls)); }),
               DeviceError);
  EXPECT_THROW(pool.run([&](const auto&) { throw InputError(std::to_string(++calls)); }),
               InputError);
  EXPECT_EQ(calls, 3);
  // While the first is busy, the second is taken.
  pool.run([&](const auto& outer) {
    pool.run([&](const auto& inner) {
      EXPECT_THAT((std::array{outer[0], inner[0]}), ElementsAre(0, 1));
    });
  });
}

TEST_F(Resilience, TwoReplicasWriteWhatOneDoesEvenIfOneFails) {
  add_inputs({"a.nii.gz", "b.nii.gz", "c.nii.gz", "d.nii.gz"});
  options_.save_probabilities = true;
  ASSERT_THAT(run(), ElementsAre("a", "b", "c", "d"));
  const std::string expected = read_file(folder_ / "out/a.npz");

  devices_ = Device::parse_list("cpu,cpu");
  options_.output = folder_ / "two";
  bool failed = false;
  callbacks_.on_progress = [&](const std::string& name, int64_t done, int64_t) {
    if (name == "b" && done == 2 && !std::exchange(failed, true)) throw DeviceError("lost");
  };
  ASSERT_THAT(run(), ElementsAre("a", "b", "c", "d"));
  EXPECT_THAT(results_[1].warnings, testing::Contains(HasSubstr("leaves its work")));
  for (const CaseResult& result : results_) {
    EXPECT_EQ(result.devices.size(), 1U);
    EXPECT_EQ(read_file(options_.output / (result.name + ".npz")), expected);
  }
}

TEST_F(Resilience, ALoneCaseIsSplitBetweenReplicas) {
  options_.input = fixture_ / "in";
  devices_ = Device::parse_list("cpu,cpu");
  ASSERT_THAT(run(), ElementsAre("scan"));
  EXPECT_EQ(results_[0].devices.size(), 2U);
  EXPECT_LE(share_that_differs(read_image(results_[0].output).voxels,
                               read_image(fixture_ / "expected/scan.nii.gz").voxels),
            1e-3);

  bool failed = false;
  callbacks_.on_progress = [&](const std::string&, int64_t, int64_t) {
    if (!std::exchange(failed, true)) throw DeviceError("lost");
  };
  ASSERT_THAT(run(), ElementsAre("scan"));
  EXPECT_EQ(results_[0].devices.size(), 1U);
  EXPECT_THAT(results_[0].warnings, testing::Contains(HasSubstr("between the devices: lost")));
}

TEST_F(Resilience, AStopEndsWithinATileAndIsReported) {
  add_inputs({"a.nii.gz", "b.nii.gz", "d.nii.gz"});
  write_file(folder_ / "in/c\xff\"\n.nii.gz", "no image");
  options_.readers = options_.writers = 0;
  options_.report = folder_ / "reports/run.json";
  int64_t tiles_of_b = 0;
  callbacks_.on_progress = [&](const std::string& name, int64_t done, int64_t) {
    if (name == "b") tiles_of_b = done;
  };
  callbacks_.should_stop = [&] { return tiles_of_b > 0; };
  EXPECT_THAT(run(), ElementsAre("a", "b stopped", "c\xff\"\n failed", "d stopped"));
  EXPECT_EQ(tiles_of_b, 1);
  EXPECT_THAT(names_in(folder_ / "out"), ElementsAre("a.nii.gz", "dataset.json", "plans.json",
                                                     "predict_from_raw_data_args.json"));

  const Json report = Json::parse(read_file(options_.report));
  EXPECT_EQ(report["format_version"], 1);
  EXPECT_EQ(report["summary"],
            Json({{"written", 1}, {"skipped", 0}, {"failed", 1}, {"stopped", 2}, {"partial", 0}}));
  EXPECT_EQ(report["settings"]["step_size"], 0.5);
  EXPECT_EQ(report["models"][0]["weights"][0]["sha256"],
            hash_checkpoints(member(fixture_).model)[0].sha256);
  const Json& written = report["cases"][0];
  EXPECT_EQ(written["status"], "written");
  EXPECT_EQ(written["backend"], results_[0].backend);
  EXPECT_EQ(written["memory_policy"],
            results_[0].report.sums == MemoryPolicy::kHost ? "host" : "device");
  EXPECT_GT(written["peak_memory_bytes"], 10'000'000);
  EXPECT_EQ(written["seconds"].size(), 6U);
  EXPECT_EQ(report["cases"][2]["name"], "c\uFFFD\"\n");
  EXPECT_THAT(report["cases"][2]["error"].get<std::string>(), HasSubstr(".nii.gz"));
}

TEST_F(Resilience, AReportReplacesNothingThatMatters) {
  add_inputs({"a.nii.gz"});
  members_ = {member(folder_.copy(fixture_, "copy"))};
  options_.preview = true;
  for (const char* name :
       {"in/a.nii.gz", "out/a.nii.gz", "out/plans.json", "out", "in", "out/preview",
        "copy/model/dataset.json", "copy/model/fold_0/checkpoint_final.pth"}) {
    options_.report = folder_ / name;
    EXPECT_THROW(run(), OptionError) << name;
  }
  options_.report = folder_ / "in/a.nii.gz/report.json";
  EXPECT_THROW(run(), OutputError);
  EXPECT_FALSE(fs::exists(folder_ / "out"));
}

TEST_F(Resilience, AReportIsWrittenThroughALink) {
  add_inputs({"a.nii.gz"});
  write_file(folder_ / "kept/run.json", "");
  options_.report = folder_ / "link.json";
  fs::create_symlink("kept/run.json", options_.report);
  ASSERT_THAT(run(), ElementsAre("a"));
  EXPECT_TRUE(fs::is_symlink(options_.report));
  EXPECT_THAT(read_file(folder_ / "kept/run.json"), HasSubstr("tileseg-report"));
}

TEST_F(Resilience, ProbabilitiesThatNoDiskHoldsAreRefused) {
  const ConsensusPlan plan{.whole_classes = true};
  const Dataset dataset = dataset_of(member(fixture_).model);
  const Consensus results(plan, dataset, {1, 1, 1}, folder_.path());
  results.require_disk_room({{}, {10, 10, 10}});
  EXPECT_THAT(message_of<OutputError>(
                  [&] { results.require_disk_room({{}, {400'000, 400'000, 400'000}}); }),
              HasSubstr("scratch space"));
}

TEST_F(Resilience, AFolderInAResultsPlaceIsFoundBeforeTheNetwork) {
  add_inputs({"a.nii.gz"});
  fs::create_directories(folder_ / "out/a.nii.gz");
  EXPECT_THAT(run(), ElementsAre("a failed"));
  EXPECT_EQ(results_[0].report.tiles, 0);
}

TEST_F(Resilience, AFullDiskLeavesEarlierResultsAsTheyWere) {
  add_inputs({"a.nii.gz"});
  ASSERT_THAT(run(), ElementsAre("a"));
  const std::set<std::string> files = names_in(folder_ / "out");
  const std::string mask = read_file(folder_ / "out/a.nii.gz");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  callbacks_.on_start = [&](int64_t) {
    const rlimit tiny{100, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &tiny);
  };
  for (bool* option : {&options_.keep_largest, &options_.statistics, &options_.preview,
                       &options_.save_uncertainty, &options_.save_probabilities}) {
    *option = true;
    const std::vector<std::string> outcomes = run();
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_THAT(outcomes, ElementsAre("a failed"));
    EXPECT_THAT(results_[0].error, HasSubstr("File too large"));
  }
  std::signal(SIGXFSZ, handler);
  for (const char* kind : {"statistics", "preview", "entropy"})
    EXPECT_TRUE(fs::remove(folder_ / "out" / kind));  // which needs it to be empty
  EXPECT_EQ(names_in(folder_ / "out"), files);
  EXPECT_EQ(read_file(folder_ / "out/a.nii.gz"), mask);
}

TEST_F(Resilience, OnlyAbandonedStagingOfThisRunsCasesIsRemoved) {
  const auto abandon = [&](const std::string& name) {
    fs::path left;
    StagedFiles(folder_ / name).write(folder_ / name, [&](const fs::path& staged) {
      write_file(left = staged, "half");
    });
    write_file(left, "half");
    return left;
  };
  const fs::path ours = abandon("a.nii");
  const fs::path of_another_part = abandon("b.nii");
  StagedFiles in_use(folder_ / "a.nii");
  in_use.write_text(folder_ / "a.nii", "whole");
  remove_abandoned_staging(folder_.path(), {folder_ / "a.nii"});
  EXPECT_FALSE(fs::exists(ours.parent_path()));
  EXPECT_TRUE(fs::exists(of_another_part));
  in_use.commit();
  EXPECT_EQ(read_file(folder_ / "a.nii"), "whole");
}

TEST_F(Resilience, MemoryAndOpenFilesStayFlatOver1000Cases) {
  use_fixture("smaller_than_patch");
  std::vector<std::string> names(1000);
  for (size_t i = 0; i < names.size(); ++i) names[i] = "case" + std::to_string(i) + ".mha";
  add_inputs(names);
  options_.save_probabilities = true;
  options_.readers = options_.writers = 0;
  std::vector<std::pair<int64_t, size_t>> held;
  callbacks_.on_result = [&](const CaseResult& result) {
    ASSERT_EQ(result.error, "");
    held.emplace_back(resident_bytes(), names_in("/proc/self/fd").size());
  };
  run();
  ASSERT_EQ(held.size(), 1000U);
  EXPECT_EQ(held[999].second, held[100].second);
#ifndef __SANITIZE_ADDRESS__  // which keeps freed memory, and finds leaks itself
  EXPECT_LT(held[999].first - held[100].first, 4'000'000);  // the results take about 1 MB
#endif
}

}  // namespace
}  // namespace tileseg
