#include <nlohmann/json.hpp>
#include <numeric>

#include "checkpoint.h"
#include "fuzz/mutation.h"
#include "fuzz/targets.h"
#include "json_field.h"
#include "support/archives.h"
#include "support/checks.h"
#include "tileseg/model_folder.h"

namespace tileseg {
namespace {

using Json = nlohmann::json;

TEST(Properties, ADamagedPickleIsReadOrRefused) {
  const std::string sound = read_archive(fixture("nibabel") / "model/fold_0/checkpoint_final.pth")
                                .at("checkpoint_final/data.pkl");
  expect_both_outcomes(2000, [&](std::mt19937& dice) {
    return fuzz_checkpoint(mutated(sound, sound.size(), dice));
  });
}

TEST(Properties, ADamagedCheckpointGivesTheSameWeightsOrIsRefused) {
  const fs::path original = fixture("nibabel") / "model/fold_0/checkpoint_final.pth";
  const std::string sound = read_file(original);
  const Checkpoint expected(original);
  const TemporaryFolder folder;
  expect_both_outcomes(300, [&](std::mt19937& dice) {
    fs::remove(folder / "damaged.pth");
    write_file(folder / "damaged.pth", mutated(sound, sound.size(), dice));
    return is_accepted<ModelError>([&] {
      const Checkpoint found(folder / "damaged.pth");
      EXPECT_EQ(found.weights(), expected.weights());
      for (const auto& [name, tensor] : expected.weights()) {
        EXPECT_EQ(largest_difference(found.read(name), expected.read(name)), 0);
      }
    });
  });
}

TEST(Properties, AViewOfAStorageGivesItsElementsOrIsRefused) {
  constexpr size_t kStored = 24;
  std::array<float, kStored> stored{};
  std::iota(stored.begin(), stored.end(), 0.0F);
  const auto text = [](const std::string& word) {
    return std::string{'U', static_cast<char>(word.size())} + word;
  };
  const auto number = [](size_t value) { return std::string{'K', static_cast<char>(value)}; };
  const TemporaryFolder folder;
  expect_both_outcomes(300, [&](std::mt19937& dice) {
    const size_t offset = dice() % 8;
    const std::array shape{1 + dice() % 4, 1 + dice() % 6};
    const std::array strides{dice() % 8, dice() % 5};
    const std::string tensor = "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") +
                               "ctorch\nFloatStorage\n" + text("0") + "tQ" + number(offset) +
                               number(shape[0]) + number(shape[1]) + '\x86' + number(strides[0]) +
                               number(strides[1]) + '\x86' + "tR";
    fs::remove(folder / "view.pth");
    write_archive(folder / "view.pth",
                  {{"c/data.pkl", "}(" + text("network_weights") + '}' + text("w") + tensor + 's' +
                                      text("trainer_name") + text("t") + text("init_args") + '}' +
                                      text("configuration") + text("c") + "su."},
                   {"c/data/0", {reinterpret_cast<const char*>(stored.data()), sizeof stored}}});

    std::vector<size_t> indices(shape[0] * shape[1]);
    for (size_t i = 0; i < indices.size(); ++i) {
      indices[i] = offset + i / shape[1] * strides[0] + i % shape[1] * strides[1];
    }
    const Checkpoint checkpoint(folder / "view.pth");
    const bool accepted = is_accepted<ModelError>(
        [&] { EXPECT_EQ(largest_difference(checkpoint.read("w"), indices), 0); });
    EXPECT_EQ(accepted, indices.back() < kStored);
    return accepted;
  });
}

TEST(Properties, PythonsFloatsAreReplacedOnlyOutsideStrings) {
  const std::array pieces{"NaN", "Infinity", "\"", "\\", "[", "{", ",", "\n", "\xC3\xA4"};
  std::mt19937 dice(0);
  for (int round = 0; round < 500; ++round) {
    std::string word;
    for (size_t i = dice() % 6; i > 0; --i) word += pieces[dice() % pieces.size()];
    const std::string text =
        replaced("{@: [NaN, @, -Infinity, @, Infinity], \" \": NaN}", "@", Json(word).dump());
    const Field root = Field::parse(text, "file");
    ASSERT_THAT(root.keys(), ElementsAre(word, " ")) << text;
    const std::vector<Field> items = root[word].items(5);
    EXPECT_TRUE(items[0].is_null() && items[1].text() == word && items[2].number() < -1e308 &&
                items[3].text() == word && items[4].number() > 1e308)
        << text;
  }
}

TEST(Properties, DamagedPlansBuildANetworkOrAreRefused) {
  const fs::path model = fixture("regions") / "model";
  const std::string sound =
      read_file(model / "plans.json") + '\0' + read_file(model / "dataset.json");
  expect_both_outcomes(
      1000, [&](std::mt19937& dice) { return fuzz_plans(mutated(sound, sound.size(), dice)); });
}

TEST(Properties, PlansWithAnyValueAnywhereBuildANetworkOrAreRefused) {
  const Json values = Json::parse(
      R"([null, true, -1, 0, 1, 2, 3, 0.5, 256, 16384, 1e300, "", "2", "base", [], [1], [2, 2], {}])");
  for (const char* name : {"bottleneck", "cascade", "regions", "rgb_png", "torch_modes"}) {
    const Json sound{Json::parse(read_file(fixture(name) / "model/plans.json")),
                     Json::parse(read_file(fixture(name) / "model/dataset.json"))};
    const Json leaves = sound.flatten();
    expect_both_outcomes(200, [&](std::mt19937& dice) {
      Json::json_pointer place(
          std::next(leaves.begin(), static_cast<ptrdiff_t>(leaves.size() * (dice() % 1000) / 1000))
              .key());
      if (dice() % 3 == 0) place.pop_back();
      Json files = sound;
      files[place] = values[dice() % values.size()];
      return fuzz_plans(files[0].dump() + '\0' + files[1].dump());
    });
  }
}

}  // namespace
}  // namespace tileseg
