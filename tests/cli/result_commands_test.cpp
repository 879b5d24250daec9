// Runs the built program's commands on finished predictions, with nnU-Net's flags.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "support/checks.h"
#include "support/files.h"

namespace tileseg {
namespace {

class ResultCommands : public testing::Test {
 protected:
  /// Returns the exit status.
  int run(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), TILESEG_PROGRAM);
    std::vector<char*> pointers(arguments.size() + 1);
    std::ranges::transform(arguments, pointers.begin(), [](auto& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, (folder_ / "printed").c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, 1, 2);
    pid_t child = 0;
    int status = -1;
    if (posix_spawn(&child, TILESEG_PROGRAM, &actions, nullptr, pointers.data(), environ) == 0) {
      waitpid(child, &status, 0);
    }
    posix_spawn_file_actions_destroy(&actions);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  /// Both streams of the last run.
  std::string printed() const { return read_file(folder_ / "printed"); }

  void expect_same_masks(const fs::path& references) {
    EXPECT_EQ(run({"evaluate", references, out_}), 0);
    EXPECT_THAT(printed(), HasSubstr("\n0 of "));
  }

  fs::path data_ = fs::path(TILESEG_SOURCE_DIR) / "tests/data/results";
  TemporaryFolder folder_;
  fs::path out_ = folder_ / "out";
};

TEST_F(ResultCommands, Ensemble) {
  const fs::path files = data_ / "ensemble_classes";
  EXPECT_EQ(run({"ensemble", "-i", files / "member0", files / "member1", files / "member2", "-o",
                 out_, "-np", "2", "--save_npz"}),
            0);
  EXPECT_THAT(printed(), HasSubstr("1 written, 0 failed"));
  EXPECT_EQ(names_in(out_), names_in(files / "expected"));
  expect_same_masks(files / "expected");
}

TEST_F(ResultCommands, Postprocess) {
  const fs::path files = data_ / "postprocess_classes";
  EXPECT_EQ(run({"postprocess", "-i", files / "in", "-o", out_, "-pp_pkl_file", files / "steps.pkl",
                 "-np", "1", "-plans_json", files / "in/plans.json", "-dataset_json",
                 files / "in/dataset.json"}),
            0);
  expect_same_masks(files / "expected");
  EXPECT_EQ(run({"postprocess", "-i", files / "in", "-o", out_, "--keep_largest"}), 0);
  expect_same_masks(files / "largest");
  EXPECT_EQ(run({"postprocess", "-i", files / "in", "-o", out_}), 2);
  EXPECT_THAT(printed(), HasSubstr("-pp_pkl_file or --keep_largest"));
}

TEST_F(ResultCommands, Evaluate) {
  const fs::path files = data_ / "evaluate_classes";
  folder_.copy(files / "pred", "out");
  fs::remove(out_ / "c.nii.gz");
  EXPECT_EQ(run({"evaluate", files / "ref", out_}), 1);
  EXPECT_THAT(printed(), HasSubstr("c.nii.gz has no prediction"));
  EXPECT_EQ(run({"evaluate", files / "ref", out_, "-djfile", out_ / "dataset.json", "-pfile",
                 out_ / "plans.json", "-o", folder_ / "s.json", "-np", "2", "--chill"}),
            0);
  EXPECT_THAT(printed(), HasSubstr("2 compared, 0 failed"));
  EXPECT_THAT(read_file(folder_ / "s.json"), HasSubstr("\"foreground_mean\""));
}

}  // namespace
}  // namespace tileseg
