// The built program among other people's files, stored results, signals and broken streams.
#include <thread>

#include "cli/program.h"

namespace tileseg {
namespace {

class Overwriting : public Program {
 protected:
  Overwriting() { fs::current_path(folder_.path()); }
  ~Overwriting() override { fs::current_path(start_); }

  /// Runs a shell command in which "$0" is the program, and returns its exit status.
  static int shell(const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor): the shell's redirections are what is tested.
    const int status = std::system(("sh -c '" + command + "' \"" TILESEG_PROGRAM "\"").c_str());
    return WEXITSTATUS(status);
  }

  fs::path start_ = fs::current_path();
  fs::path data_ = fs::path(TILESEG_SOURCE_DIR) / "tests/data";
  fs::path model_ = folder_.copy(fixture("nearest") / "model", "model");
  fs::path scan_ = fixture("nearest") / "in/scan_0000.nii.gz";
};

TEST_F(Overwriting, AReleasedCohortOpensAndResumes) {
  fs::copy(data_ / "released/cohort", ".", fs::copy_options::recursive);
  for (const std::string name : {"a", "b", "c"}) folder_.copy(scan_, "scans/" + name + ".nii.gz");
  const auto written = fs::last_write_time("results/first.nii.gz");
  EXPECT_EQ(
      run({"status", "results", "-i", "cases.csv", "-o", "again.csv", "--merged", "merged.json"}),
      1);
  EXPECT_THAT(printed(), HasSubstr("2 done, 0 failed, 1 missing; reports: 1"));
  EXPECT_THAT(read_file("merged.json"), HasSubstr("\"status\": \"written\""));

  const Words predict{"predict", "-m", "model", "-i", "cases.csv", "-o", "results", "--statistics"};
  EXPECT_EQ(run(predict), 2);
  EXPECT_THAT(errors(), HasSubstr("--overwrite"));
  Words resume = predict;
  resume.emplace_back("--continue_prediction");
  EXPECT_EQ(run(resume), 0);
  EXPECT_THAT(printed(), HasSubstr("1 written, 2 skipped, 0 failed"));
  EXPECT_THAT(printed(), HasSubstr("named after its column 'case'"));
  EXPECT_EQ(fs::last_write_time("results/first.nii.gz"), written);
  EXPECT_EQ(run({"status", "results"}), 0);
  EXPECT_THAT(printed(), HasSubstr("3 done"));
}

TEST_F(Overwriting, StatusFindsARelativeInputFromAnywhere) {
  folder_.copy(scan_, "scans/a.nii.gz");
  ASSERT_EQ(run({"predict", "-m", "model", "-i", "scans", "-o", "out"}), 0);
  folder_.copy(scan_, "scans/b.nii.gz");
  fs::current_path("out");
  EXPECT_EQ(run({"status", "."}), 1);
  EXPECT_THAT(printed(), HasSubstr("1 done, 0 failed, 1 missing"));
}

TEST_F(Overwriting, NoCommandReplacesAModelsFiles) {
  const fs::path members = data_ / "results/ensemble_classes";
  const fs::path masks = data_ / "results/evaluate_classes";
  write_file("model/fold_0/debug.json", "{}");
  EXPECT_EQ(run({"ensemble", "-i", members / "member0", "-o", "model", "--overwrite"}), 2);
  for (const char* file : {"model/dataset.json", "model/plans.json", "model/fold_0/debug.json"})
    EXPECT_EQ(run({"evaluate", masks / "ref", masks / "pred", "-o", file, "--overwrite"}), 2)
        << file;
  for (const char* name : {"dataset.json", "plans.json"})
    EXPECT_EQ(read_file(model_ / name), read_file(fixture("nearest") / "model" / name));
}

TEST_F(Overwriting, TheResultCommandsReplaceOnlyTheirOwnFiles) {
  const fs::path masks = folder_.copy(data_ / "results/evaluate_classes", "masks");
  const std::vector<std::pair<Words, fs::path>> commands{
      {{"ensemble", "-i", data_ / "results/ensemble_classes/member0", "-o", "mean"},
       "mean/scan.v1.nii.gz"},
      {{"postprocess", "-i", masks / "pred", "-o", "clean", "--keep_largest"}, "clean/b.nii.gz"},
      {{"evaluate", masks / "ref", masks / "pred"}, masks / "pred/summary.json"}};
  for (auto [command, file] : commands) {
    EXPECT_EQ(run(command), 0) << errors();
    EXPECT_EQ(run(command), 0) << errors();
    write_file(file, "edited");
    EXPECT_EQ(run(command), 2);
    EXPECT_THAT(errors(), HasSubstr("has been edited"));
    EXPECT_EQ(read_file(file), "edited");
    command.emplace_back("--overwrite");
    EXPECT_EQ(run(command), 0);
    EXPECT_NE(read_file(file), "edited");
  }
}

TEST_F(Overwriting, ABrokenStandardOutputCostsNoResultAndIsAFailure) {
  folder_.copy(scan_, "scans/a.nii.gz");
  const std::string predict = "\"$0\" predict -m model -i scans -o out --report run.json 2>stderr";
  ASSERT_EQ(shell(predict + " >/dev/null"), 0);
  const std::string mask = read_file("out/a.nii.gz");
  // The reader of the pipe is gone long before the program has loaded.
  for (const std::string& command :
       {predict + " >/dev/full", predict + " >&-",
        "(" + predict + "; echo $? >status) | true; exit $(cat status)"}) {
    fs::remove_all("out");
    fs::remove("run.json");
    EXPECT_EQ(shell(command), 2) << command;
    EXPECT_THAT(errors(), HasSubstr("standard output could not be written"));
    EXPECT_EQ(read_file("out/a.nii.gz"), mask);
    EXPECT_THAT(read_file("run.json"), HasSubstr("\"written\": 1"));
  }
}

TEST_F(Overwriting, CtrlCLeavesNoStagedFileOfAResultCommand) {
  constexpr size_t kMasks = 2000;
  for (size_t i = 0; i < kMasks; ++i)
    folder_.copy(fixture("nearest") / "expected/scan.nii.gz",
                 "masks/" + std::to_string(i) + ".nii.gz");
  const pid_t child = start({"postprocess", "-i", "masks", "-o", "out", "--keep_largest"});
  for (int waited = 0; waited < 60'000 && !fs::exists("out/0.nii.gz"); ++waited)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  kill(child, SIGINT);
  EXPECT_EQ(wait_for(child), 128 + SIGINT);
  EXPECT_THAT(printed(), HasSubstr(" stopped"));
  EXPECT_THAT(names_in("out"), testing::Each(testing::EndsWith(".nii.gz")));
}

}  // namespace
}  // namespace tileseg
