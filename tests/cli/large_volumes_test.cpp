// One volume in blocks, as users run it.
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/program.h"
#include "tileseg/scan.h"

namespace tileseg {
namespace {

class OneVolume : public Program {
 protected:
  static Words predicting(const fs::path& output, Words flags = {}) {
    const fs::path demo = fs::path(TILESEG_SOURCE_DIR) / "models/demo";
    flags.insert(flags.begin(), {"predict", "-m", demo / "model", "-i", demo / "icbm152_t1.nii.gz",
                                 "-o", output, "--disable_tta", "-step_size", "1"});
    return flags;
  }

  void expect_whole_runs_mask(const fs::path& mask) {
    ASSERT_EQ(run(predicting(folder_ / "whole.nii.gz")), 0);
    const auto labels = [](const fs::path& file) {
      return read_scan({file}, ImageReader::kSimpleItk, 1).image.voxels;
    };
    EXPECT_LE(share_that_differs(labels(mask), labels(folder_ / "whole.nii.gz")), 1e-5);
  }

  fs::path mask_ = folder_ / "out/mask.ome.zarr";
};

TEST_F(OneVolume, ResumesAfterAKill) {
  const Words call = predicting(mask_, {"--block_size", "32", "--threads", "1"});
  const auto has_a_block = [&] {
    std::error_code changing;
    int files = 0;
    for (fs::recursive_directory_iterator entry(folder_ / "out/.tileseg", changing), end;
         !changing && entry != end; entry.increment(changing))
      files += entry->is_regular_file(changing) ? 1 : 0;
    return files >= 3;
  };
  const pid_t child = start(call);
  for (int waits = 0; waits < 60'000 && !has_a_block(); ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  kill(child, SIGKILL);
  ASSERT_EQ(wait_for(child), 128 + SIGKILL);
  EXPECT_FALSE(fs::exists(mask_));
  ASSERT_EQ(run(call), 0) << errors();
  EXPECT_THAT(printed(), testing::ContainsRegex("predicted, [1-9][0-9]* from an earlier run"));
  expect_whole_runs_mask(mask_);

  // A shell completes the name of a store with a slash.
  EXPECT_EQ(run({"inspect", mask_.string() + "/"}), 0);
  EXPECT_THAT(printed(), HasSubstr(" millimeter"));
  EXPECT_EQ(run(predicting(mask_.string() + "/", {"--c"})), 0);
  EXPECT_THAT(printed(), HasSubstr("1 skipped"));
}

TEST_F(OneVolume, IsSharedByTheTasksOfASlurmArray) {
  const auto task = [&](int index) {
    environment_ = {"SLURM_ARRAY_TASK_COUNT=2", "SLURM_ARRAY_TASK_MIN=1", "SLURM_ARRAY_TASK_MAX=2",
                    "SLURM_ARRAY_TASK_ID=" + std::to_string(index)};
    EXPECT_EQ(run(predicting(mask_, {"--shard", "slurm"})), 0) << errors();
    return printed();
  };
  EXPECT_THAT(task(2), HasSubstr("0 written, 0 skipped, 0 failed, 1 partial"));
  EXPECT_THAT(task(1), HasSubstr("1 written"));
  EXPECT_THAT(task(2), HasSubstr("1 skipped"));
  const auto report =
      nlohmann::json::parse(read_file(folder_ / "out/mask_reports/part-1-of-2.json"));
  EXPECT_EQ(report["cases"][0]["status"], "partial");
  EXPECT_EQ(report["cases"][0]["blocks"]["predicted"], 1);
  expect_whole_runs_mask(mask_);
}

}  // namespace
}  // namespace tileseg
