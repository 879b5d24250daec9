// The built program's `--shard` and `status`.
#include <nlohmann/json.hpp>

#include "cli/program.h"

namespace tileseg {
namespace {

using testing::AllOf;

class Cohort : public Program {
 protected:
  void add_scans(const Words& names) const {
    for (const std::string& name : names)
      folder_.copy(case_ / "in/scan_0000.nii.gz", "in/" + name + ".nii.gz");
  }

  Words predict(const std::string& input, const Words& more) const {
    Words arguments{"predict", "-m", case_ / "model", "-i", folder_ / input,
                    "-o",      out_, "--threads",     "1"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return arguments;
  }

  Words task(int index, int count, int first, int last, const std::string& input = "in") {
    environment_ = {"SLURM_ARRAY_TASK_ID=" + std::to_string(index),
                    "SLURM_ARRAY_TASK_COUNT=" + std::to_string(count),
                    "SLURM_ARRAY_TASK_MIN=" + std::to_string(first),
                    "SLURM_ARRAY_TASK_MAX=" + std::to_string(last)};
    return predict(input, {"--shard", "slurm"});
  }

  int status(const Words& more = {}, const std::string& manifest = "again.csv") {
    Words arguments{"status", out_, "-o", folder_ / manifest, "--merged", folder_ / "all.json"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return run(arguments);
  }

  nlohmann::json merged() const { return nlohmann::json::parse(read_file(folder_ / "all.json")); }

  fs::path case_ = fixture("nearest");
  fs::path out_ = folder_ / "out";
};

TEST_F(Cohort, TasksSideBySideWriteEachCaseOnce) {
  add_scans({"a", "b", "c", "d", "e"});
  std::vector<pid_t> tasks;
  for (const int index : {5, 15, 25}) tasks.push_back(start(task(index, 3, 5, 25)));
  for (const pid_t each : tasks) EXPECT_EQ(wait_for(each), 0);
  EXPECT_EQ(run(task(15, 3, 5, 25)), 0);
  EXPECT_THAT(printed(), AllOf(HasSubstr("b: skipped"), HasSubstr("0 written, 2 skipped")));
  EXPECT_THAT(names_in(out_ / "reports"), ElementsAre("part-0-of-3.json", "part-1-of-3.2.json",
                                                      "part-1-of-3.json", "part-2-of-3.json"));
  EXPECT_EQ(status(), 0) << errors();
  EXPECT_THAT(printed(), HasSubstr("5 done, 0 failed, 0 missing; reports: 4"));
  for (const nlohmann::json all = merged(); const auto& each : all["cases"])
    EXPECT_EQ(each["record"]["status"], "written");
}

TEST_F(Cohort, ACaseThatCannotBeReadIsNotDone) {
  add_scans({"a"});
  write_file(folder_ / "in/emptied/IM0001", "");
  fs::create_directory_symlink("/no/such/disk", folder_ / "in/unmounted");
  EXPECT_EQ(run(task(0, 1, 0, 0)), 1);
  EXPECT_EQ(status(), 1) << errors();
  EXPECT_THAT(printed(), AllOf(HasSubstr("IM0001"), HasSubstr("1 done, 2 failed, 0 missing")));
}

TEST_F(Cohort, AnArrayThatIsAbsentOrUnevenIsRefused) {
  add_scans({"a"});
  EXPECT_EQ(run(predict("in", {"--shard", "slurm"})), 2);
  EXPECT_THAT(errors(), HasSubstr("SLURM_ARRAY_TASK_ID is not set"));
  EXPECT_EQ(run(task(1, 3, 0, 7)), 2);
  EXPECT_THAT(errors(), HasSubstr("evenly spaced"));
  EXPECT_EQ(run(predict("in", {"--shard", "slurm", "-part_id", "0"})), 2);
  EXPECT_FALSE(fs::exists(out_));
}

TEST_F(Cohort, FailedAndMissingCasesRunAgainFromTheManifest) {
  const Words names{"# 1", "'quoted", "007", "=cmd(), x", "a.nii", "b"};
  add_scans(names);
  write_file(folder_ / "in/007.nii.gz", "no image");
  EXPECT_EQ(run(task(2, 6, 0, 5)), 1);
  EXPECT_EQ(run(task(5, 6, 0, 5)), 0);
  EXPECT_EQ(status(), 1);
  EXPECT_THAT(printed(), AllOf(HasSubstr("007: failed: "), HasSubstr("a.nii: missing"),
                               HasSubstr("1 done, 1 failed, 4 missing")));
  EXPECT_THAT(read_file(folder_ / "again.csv"),
              AllOf(HasSubstr("\n\"'007\","), HasSubstr("\n\"'=cmd")));
  EXPECT_EQ(merged()["summary"], nlohmann::json({{"done", 1}, {"failed", 1}, {"missing", 4}}));

  fs::remove(folder_ / "in/007.nii.gz");
  add_scans({"007"});
  EXPECT_EQ(run(task(0, 1, 0, 0, "again.csv")), 0) << errors();
  for (const std::string& name : names) EXPECT_TRUE(fs::exists(out_ / (name + ".nii.gz"))) << name;
  EXPECT_EQ(status(), 2);
  EXPECT_THAT(errors(), HasSubstr("again.csv is a run's input"));
  for (int repeat = 0; repeat < 2; ++repeat)
    EXPECT_EQ(status({}, "next.csv"), 0) << printed() << errors();
  fs::remove(out_ / "b.nii.gz");
  EXPECT_EQ(status({}, "next.csv"), 1);
  EXPECT_THAT(printed(), HasSubstr("b: missing"));
}

TEST_F(Cohort, TheManifestDoesNotSettleAnAmbiguousCase) {
  add_scans({"a_0000", "a_0001", "b", "c"});
  EXPECT_EQ(run(predict("in", {"-num_parts", "2", "-part_id", "1"})), 0);
  EXPECT_EQ(status(), 1) << errors();  // without any report
  EXPECT_THAT(printed(), HasSubstr("1 done, 1 failed, 1 missing"));
  EXPECT_EQ(run(predict("again.csv", {})), 1);
  EXPECT_THAT(printed(), HasSubstr("1 written, 0 skipped, 1 failed"));
  EXPECT_FALSE(fs::exists(out_ / "a.nii.gz"));
}

TEST_F(Cohort, StatusWarnsOfMixedSettingsAndReplacesOnlyItsOwnFiles) {
  add_scans({"a", "b"});
  const std::string reports = folder_ / "logs/";
  EXPECT_EQ(run(predict("in", {"-num_parts", "2", "-part_id", "0", "--report", reports})), 0);
  EXPECT_EQ(run(predict(
                "in", {"-num_parts", "2", "-part_id", "1", "--report", reports, "--disable_tta"})),
            0);
  EXPECT_EQ(status({"--reports", reports}), 0);
  EXPECT_THAT(errors(), HasSubstr("different mirror"));

  write_file(folder_ / "again.csv", read_file(folder_ / "again.csv") + "c,mine.nii.gz\n");
  EXPECT_EQ(status({"--reports", reports}), 2);
  EXPECT_THAT(read_file(folder_ / "again.csv"), HasSubstr("mine.nii.gz"));

  write_file(folder_ / "logs/cut.json", R"({"format": "tileseg-report", "cases": [)");
  EXPECT_EQ(status({"--reports", reports}), 2);
  EXPECT_THAT(errors(), HasSubstr("cut.json"));
  for (const char* name : {"again.csv", "all.json"}) {
    write_file(folder_ / name, "mine");
    EXPECT_EQ(status(), 2);
    EXPECT_EQ(read_file(folder_ / name), "mine");
    fs::remove(folder_ / name);
  }
}

TEST_F(Cohort, AnotherModelDoesNotContinueAFolder) {
  add_scans({"a", "b"});
  EXPECT_EQ(run(task(0, 2, 0, 1)), 0);
  const std::string plans = read_file(out_ / "plans.json");
  case_ = fixture("no_resampling");
  EXPECT_EQ(run(task(1, 2, 0, 1)), 2);
  EXPECT_THAT(errors(), HasSubstr("is another model's"));
  EXPECT_EQ(read_file(out_ / "plans.json"), plans);
  EXPECT_EQ(run(predict("in", {})), 0) << errors();
}

TEST_F(Cohort, AKilledTaskHasRecordedItsCases) {
  for (int number = 0; number < 200; ++number) add_scans({"case" + std::to_string(number)});
  const pid_t child = start(task(0, 1, 0, 0));
  for (int waited = 0; waited < 120'000 && !fs::exists(out_ / "case0.nii.gz"); ++waited)
    usleep(1000);
  kill(child, SIGKILL);
  ASSERT_EQ(wait_for(child), 128 + SIGKILL);
  EXPECT_EQ(nlohmann::json::parse(read_file(out_ / "reports/part-0-of-1.json"))["ended"], false);
  fs::remove_all(folder_ / "in");
  EXPECT_EQ(status(), 1);
  EXPECT_THAT(errors(), HasSubstr("only if a report names them"));
  EXPECT_EQ(merged()["cases"].size(), 200);
}

TEST_F(Cohort, AnEarlierMaskDoesNotHideAFailure) {
  add_scans({"a"});
  const Words reported{"--report", out_ / "reports/"};
  EXPECT_EQ(run(predict("in", reported)), 0);
  write_file(folder_ / "in/a.nii.gz", "no image");
  EXPECT_EQ(run(predict("in", reported)), 1);
  fs::last_write_time(out_ / "a.nii.gz", fs::file_time_type::clock::now() + std::chrono::hours(1));
  EXPECT_EQ(run(task(0, 1, 0, 0)), 1);  // The record shows that the scan has been replaced.
  fs::remove_all(out_ / ".tileseg");
  EXPECT_EQ(run(task(0, 1, 0, 0)), 0);
  EXPECT_EQ(status(), 1);
  EXPECT_THAT(printed(), HasSubstr("remove the earlier mask"));
  fs::remove(out_ / "a.nii.gz");
  fs::remove(folder_ / "in/a.nii.gz");
  add_scans({"a"});
  EXPECT_EQ(run(task(0, 1, 0, 0)), 0);
  EXPECT_EQ(status(), 0) << printed();
}

TEST_F(Cohort, StatusWarnsOfAMaskFromAnotherScanOfItsName) {
  add_scans({"a"});
  folder_.copy(folder_ / "in", "later");
  fs::create_directory_symlink(folder_ / "in", folder_ / "link");
  for (const char* input : {"in", "link"}) EXPECT_EQ(run(task(0, 1, 0, 0, input)), 0);
  EXPECT_EQ(status(), 0);
  EXPECT_EQ(errors(), "");
  EXPECT_EQ(run(task(0, 1, 0, 0, "later")), 0);
  EXPECT_EQ(status(), 0);
  EXPECT_THAT(errors(), HasSubstr("from other files than those now listed: 1, such as that of a"));
}

}  // namespace
}  // namespace tileseg
