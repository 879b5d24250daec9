// Files in, files out, against what nnU-Net wrote for the cases of oracle/make_fixtures.py.
#include <bit>
#include <cstring>

#include "formats/formats.h"
#include "formats/nifti_geometry.h"
#include "pickle.h"
#include "support/archives.h"
#include "support/checks.h"
#include "tileseg/batch.h"

namespace tileseg {
namespace {

struct NumpyArray {
  std::string shape;
  std::vector<float> values;
};

NumpyArray read_probabilities(const fs::path& file) {
  const std::string bytes = read_archive(file).at("probabilities.npy");
  const size_t start = bytes.find('\n') + 1;
  const size_t shape = bytes.find("'shape'");
  EXPECT_THAT(bytes.substr(0, start), HasSubstr("'descr': '<f4', 'fortran_order': False"));
  NumpyArray array{bytes.substr(shape, bytes.find(')', shape) - shape),
                   std::vector<float>((bytes.size() - start) / sizeof(float))};
  std::memcpy(array.values.data(), &bytes[start], bytes.size() - start);
  return array;
}

/// The plain numbers within a pickled value, in order.
std::vector<double> numbers_in(const PickleValue* root) {
  std::vector<double> numbers;
  for (std::vector pending{root}; root != nullptr && !pending.empty();) {
    const PickleValue* value = pending.back();
    pending.pop_back();
    if (value->kind == PickleValue::Kind::kInteger)
      numbers.push_back(static_cast<double>(value->integer));
    if (value->kind == PickleValue::Kind::kOpaque) {
      std::array<char, 8> bytes{};
      std::ranges::reverse_copy(value->text, bytes.begin());
      numbers.push_back(std::bit_cast<double>(bytes));
    }
    pending.insert(pending.end(), value->items.rbegin(), value->items.rend());
  }
  return numbers;
}

void expect_same_properties(const fs::path& found_file, const fs::path& expected_file) {
  const Pickle found(read_file(found_file));
  const Pickle expected(read_file(expected_file));
  for (const char* key : {"sitk_stuff", "shape_before_cropping", "bbox_used_for_cropping",
                          "shape_after_cropping_and_before_resampling"}) {
    EXPECT_LE(largest_difference(numbers_in(found.root().find(key)),
                                 numbers_in(expected.root().find(key))),
              1e-4)
        << key;
  }
  EXPECT_EQ(found.root().find("nibabel_stuff") == nullptr,
            expected.root().find("nibabel_stuff") == nullptr);
}

class Parity : public testing::TestWithParam<std::tuple<std::string, Runner>> {};

TEST_P(Parity, WritesWhatNnUnetWrites) {
  const auto& [name, runner] = GetParam();
  if (const std::string why = runner.why_absent(); !why.empty()) GTEST_SKIP() << why;
  const fs::path expected = fixture(name) / "expected";
  const ModelFolder model = load_model_folder(fixture(name) / "model");
  ModelSet models(model, runner.options);
  const TemporaryFolder out;
  const std::vector<CaseResult> results = predict_batch(
      models, {.input = fixture(name) / "in",
               .output = out.path(),
               .previous_stage = model.previous_stage.empty() ? "" : fixture(name) / "previous",
               .save_probabilities = true});
  ASSERT_EQ(results.size(), 1U);
  ASSERT_EQ(results[0].error, "");

  std::set<std::string> files = names_in(expected);
  files.insert({"dataset.json", "plans.json", "predict_from_raw_data_args.json", "scan.npz"});
  EXPECT_EQ(names_in(out.path()), files);

  const StoredImage found = read_image(results[0].output);
  const StoredImage wanted = read_image(expected / results[0].output.filename());
  ASSERT_LT(std::ranges::min(wanted.voxels), std::ranges::max(wanted.voxels));
  EXPECT_LE(share_that_differs(found.voxels, wanted.voxels), runner.is_half() ? 1e-2 : 1e-3);
  EXPECT_LE(largest_difference(ras_affine(found.layout.frame), ras_affine(wanted.layout.frame)),
            1e-4);
  expect_same_properties(out / "scan.pkl", expected / "scan.pkl");
  if (fs::exists(expected / "scan.npz")) {
    const NumpyArray probabilities = read_probabilities(out / "scan.npz");
    const NumpyArray reference = read_probabilities(expected / "scan.npz");
    EXPECT_EQ(probabilities.shape, reference.shape);
    EXPECT_LE(largest_difference(probabilities.values, reference.values),
              runner.is_half() ? 2e-2 : 1e-4);
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Parity,
                         testing::Combine(testing::ValuesIn(names_in(fixture(""))),
                                          testing::ValuesIn(all_runners())),
                         [](const auto& each) {
                           return std::get<0>(each.param) + "_" + std::get<1>(each.param).name;
                         });

}  // namespace
}  // namespace tileseg
