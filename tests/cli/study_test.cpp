// The commands that lead from predictions to a study's tables, in the order that users run them.
#include "cli/program.h"

namespace tileseg {
namespace {

using testing::AllOf;
using testing::Not;

class StudyCommands : public Program {
 protected:
  StudyCommands() {
    for (const char* name : {"a", "b", "c"})
      folder_.copy(fixture_ / "in/scan_0000.nii.gz", scans_ / (name + std::string("_0000.nii.gz")));
  }

  int predict(const fs::path& output, Words flags = {}) {
    flags.insert(flags.begin(), {"predict", "-m", fixture_ / "model", "-i", scans_, "-o", output});
    return run(flags);
  }

  std::string table_of(const fs::path& results) {
    EXPECT_EQ(run({"describe", results, "--statistics"}), 0) << errors();
    return read_file(results / "cohort.csv");
  }

  fs::path fixture_ = fixture("folds_and_mirrors");
  fs::path scans_ = folder_ / "scans";
  fs::path out_ = folder_ / "out";
};

TEST_F(StudyCommands, ShardsAndResumedRunsGiveTheSameTable) {
  // This scan has a spacing that earns it a warning, and all are turned, which is said only once.
  write_file(scans_ / "d.mha",
             "ObjectType = Image\nNDims = 3\nDimSize = 2 2 2\nElementSpacing = 30 30 30\n"
             "TransformMatrix = 1 0 0 0 1 0 0 0 1\nElementType = MET_UCHAR\n"
             "ElementDataFile = LOCAL\n12345678");
  const auto with = [](Words flags) {
    flags.insert(flags.end(), {"--reorient", "SAL", "--save_uncertainty", "-step_size", "1"});
    return flags;
  };
  ASSERT_EQ(predict(out_, with({"--statistics"})), 0) << errors();
  const std::string table = table_of(out_);
  EXPECT_THAT(table, AllOf(HasSubstr(",cut_by_edge,disagreement,warnings\n\"a\",1,\"a\","),
                           HasSubstr("\"its spacing of"), Not(HasSubstr(folder_.path().string()))));
  EXPECT_EQ(std::ranges::count(table, '\n'), 9);

  const fs::path shards = folder_ / "shards";
  ASSERT_EQ(predict(shards, with({"-num_parts", "2", "-part_id", "1"})), 0);
  EXPECT_THAT(table_of(shards), HasSubstr("\"a\",1,\"a\",,,,,,\"it has no mask\"\n"));
  EXPECT_THAT(errors(), HasSubstr("no mask for 2 scans"));
  ASSERT_EQ(predict(shards, with({"-num_parts", "2", "-part_id", "0"})), 0);
  EXPECT_EQ(table_of(shards), table);
  ASSERT_EQ(predict(shards, with({"--c", "--statistics"})), 0);
  EXPECT_THAT(printed(), HasSubstr("0 written, 4 skipped"));
  ASSERT_EQ(predict(shards, with({"--c", "--preview"})), 0);
  EXPECT_EQ(table_of(shards), table);
  EXPECT_EQ(run({"status", shards}), 0);
}

TEST_F(StudyCommands, DescribingLaterGivesTheFilesOfTheRun) {
  ASSERT_EQ(predict(out_, {"--statistics", "--preview"}), 0);
  const fs::path later = folder_ / "later";
  ASSERT_EQ(predict(later), 0);
  ASSERT_EQ(run({"review", later}), 0);
  EXPECT_EQ(errors(), "");
  for (const char* file : {"preview/a.png", "statistics/c.csv"})
    EXPECT_EQ(read_file(later / file), read_file(out_ / file));
  const std::string page = read_file(later / "review.html");
  ASSERT_EQ(run({"review", later}), 0);
  EXPECT_THAT(printed(), Not(HasSubstr(": wrote")));
  ASSERT_EQ(predict(later, {"--preview"}), 0);

  // The scans are not needed for what the run has written, even to put it somewhere else.
  fs::remove_all(scans_);
  ASSERT_EQ(run({"review", out_, "-o", folder_ / "shared"}), 0);
  EXPECT_EQ(read_file(folder_ / "shared/review.html"), page);
  EXPECT_EQ(read_file(folder_ / "shared/preview/b.png"), read_file(out_ / "preview/b.png"));
}

TEST_F(StudyCommands, EditedFilesAreMeasuredAgainOrKept) {
  ASSERT_EQ(predict(out_), 0);
  const std::string before = table_of(out_);
  ASSERT_EQ(run({"postprocess", "-i", out_, "-o", folder_ / "clean", "--keep_largest"}), 0);
  write_file(out_ / "b.nii.gz", read_file(folder_ / "clean/b.nii.gz"));
  EXPECT_THAT(table_of(out_), HasSubstr("has been edited"));
  EXPECT_NE(read_file(out_ / "statistics/b.csv"), read_file(out_ / "statistics/a.csv"));
  write_file(out_ / "cohort.csv", before + "my own row\n");
  EXPECT_EQ(run({"review", out_}), 2);
  EXPECT_THAT(errors(), HasSubstr("cohort.csv has been edited"));
  EXPECT_EQ(run({"review", out_, "--overwrite"}), 0);
}

TEST_F(StudyCommands, AFolderRunChoosesItsFormat) {
  ASSERT_EQ(predict(out_, {"--format", "seg.nrrd", "--save_probabilities", "--statistics"}), 0);
  EXPECT_THAT(read_file(out_ / "a.seg.nrrd"), HasSubstr("Segment0_Name:=a"));
  EXPECT_TRUE(fs::exists(out_ / "a.npz"));
  EXPECT_EQ(run({"status", out_}), 0);
  EXPECT_THAT(table_of(out_), HasSubstr("\n\"c\",2,\"b\","));
  ASSERT_EQ(predict(out_, {"--format", ".seg.nrrd", "--c"}), 0);
  EXPECT_THAT(printed(), HasSubstr("3 skipped"));
  EXPECT_EQ(predict(out_), 2);
  EXPECT_THAT(errors(), HasSubstr("keep to --format seg.nrrd"));
  ASSERT_EQ(run({"ensemble", "-i", out_, "-o", folder_ / "mean"}), 0);
  ASSERT_EQ(run({"evaluate", folder_ / "mean", out_, "--surfaces", "--tolerance", "2"}), 0);
  EXPECT_THAT(printed(), AllOf(HasSubstr("\n0 of "), HasSubstr("hd95_mm")));

  for (int time = 0; time < 2; ++time) ASSERT_EQ(predict(scans_, {"--format=seg.nrrd", "--c"}), 0);
  EXPECT_THAT(printed(), HasSubstr("0 written, 3 skipped"));
  EXPECT_EQ(run({"review", scans_}), 0) << errors();
  EXPECT_THAT(printed(), HasSubstr("3 described"));
  EXPECT_EQ(predict(folder_ / "other", {"--format", "stl"}), 2);
  EXPECT_THAT(errors(), HasSubstr("none of .nii.gz"));
}

TEST_F(StudyCommands, AFilesNameNeverBecomesAFolder) {
  ASSERT_EQ(predict(out_, {"--save_probabilities"}), 0);
  const fs::path mesh = folder_ / "x.STL";
  EXPECT_EQ(predict(mesh), 2);
  EXPECT_THAT(errors(), HasSubstr("its ending is none of"));
  EXPECT_EQ(run({"ensemble", "-i", out_, "-o", mesh}), 2);
  EXPECT_EQ(run({"postprocess", "-i", out_, "-o", mesh, "--keep_largest"}), 2);
  EXPECT_EQ(run({"describe", out_, "-o", mesh}), 2);
  EXPECT_FALSE(fs::exists(mesh));
  EXPECT_EQ(predict(folder_ / "results.v2"), 0);
  EXPECT_EQ(predict(mesh / ""), 0);
}

}  // namespace
}  // namespace tileseg
