// Preprocessing. io/parity_test.cpp compares all of it with nnU-Net's results.
#include "image/crop.h"
#include "image/normalize.h"
#include "image/resample_labels.h"
#include "support/checks.h"

namespace tileseg {
namespace {

Image filled_image(const Shape& shape, float value) {
  Image image{1, shape, {1, 1, 1}, Buffer<float>(voxel_count(shape))};
  std::ranges::fill(image.voxels, value);
  return image;
}

std::vector<float> resampled_line(std::vector<float> values, int64_t size, Interpolation method) {
  std::vector<float> result(size);
  resample(plan_resampling({.all_axes = method}, {{1, 1, std::ssize(values)}, {1, 1, 1}},
                           {{1, 1, size}, {1, 1, 1}}),
           Buffer<float>(std::span(values)), result.data());
  return result;
}

TEST(Crop, FindsTheBoxOrKeepsAnEmptyScanWhole) {
  Image image = filled_image({4, 5, 6}, 0);
  EXPECT_EQ(nonzero_box(image), (Box{{0, 0, 0}, {4, 5, 6}}));
  image.voxels[(1 * 5 + 3) * 6 + 2] = -1;
  image.voxels[(2 * 5 + 1) * 6 + 4] = 1;
  EXPECT_EQ(nonzero_box(image), (Box{{1, 1, 2}, {2, 3, 3}}));
}

TEST(Crop, FillsOnlyHolesWithoutAFaceConnectedWayOut) {
  Image image = filled_image({5, 5, 5}, 1);
  const auto at = [](int z, int y, int x) { return (z * 5 + y) * 5 + x; };
  for (const int voxel : {at(0, 1, 1), at(1, 1, 1), at(2, 2, 2)}) image.voxels[voxel] = 0;
  const Buffer<uint8_t> mask = filled_nonzero_mask(image);
  EXPECT_EQ(mask[at(1, 1, 1)], 0);
  EXPECT_EQ(mask[at(2, 2, 2)], 1);
  EXPECT_EQ(std::ranges::count(mask, 0), 2);
}

TEST(Crop, FillsNothingInASinglePlane) {
  Image image = filled_image({1, 3, 3}, 1);
  image.voxels[4] = 0;
  EXPECT_EQ(filled_nonzero_mask(image)[4], 0);
}

TEST(Normalize, AMaskedZScoreLeavesTheOutsideAlone) {
  std::vector<float> values{0, 2, 6, 0};
  const std::array<uint8_t, 4> mask{0, 1, 1, 0};
  normalize(values, {.scheme = Normalization::Scheme::kZScore}, mask.data());
  EXPECT_THAT(values, ElementsAre(0, -1, 1, 0));
}

TEST(Normalize, AConstantImageBecomesZeros) {
  for (const auto scheme : {Normalization::Scheme::kZScore, Normalization::Scheme::kRescaleTo01}) {
    std::vector<float> values{7, 7};
    normalize(values, {.scheme = scheme}, nullptr);
    EXPECT_THAT(values, ElementsAre(0, 0));
  }
}

TEST(Normalize, RefusesColoursAbove255) {
  std::vector<float> values{0, 256};
  EXPECT_THROW(normalize(values, {.scheme = Normalization::Scheme::kRgbTo01}, nullptr), InputError);
}

TEST(Resample, ShapesRoundHalfToEvenAndKeepOnePlane) {
  EXPECT_EQ(shape_at_spacing({{5, 7, 1}, {1, 1, 0.1}}, {2, 2, 2}), (Shape{2, 4, 1}));
  EXPECT_THROW(shape_at_spacing({{500, 500, 500}, {1e3, 1e3, 1e3}}, {1, 1, 1}), InputError);
}

TEST(Resample, CubicSplinesAreClippedToTheInputsRange) {
  const std::vector<float> step = resampled_line({0, 0, 0, 1, 1, 1}, 18, Interpolation::kSpline3);
  EXPECT_EQ(std::ranges::min(step), 0);
  EXPECT_EQ(std::ranges::max(step), 1);
}

TEST(Resample, LinearRepeatsTheEdges) {
  for (const auto method : {Interpolation::kSpline1, Interpolation::kTorchLinear}) {
    EXPECT_THAT(resampled_line({0, 4}, 4, method), ElementsAre(0, 1, 3, 4));
    EXPECT_THAT(resampled_line({5}, 3, method), ElementsAre(5, 5, 5));
  }
}

TEST(Resample, TakesAnAxisApartOnlyIfItAloneIsCoarse) {
  const auto apart = [](const Spacing& from, const Spacing& to) {
    return plan_resampling({}, {{4, 4, 4}, from}, {{5, 5, 5}, to}).coarse_axis;
  };
  EXPECT_EQ(apart({1, 3.1, 1}, {1, 1, 1}), 1);
  EXPECT_EQ(apart({1, 1, 1}, {1, 1, 4}), 2);
  EXPECT_EQ(apart({1, 3, 1}, {1, 1, 1}), std::nullopt);
  EXPECT_EQ(apart({4, 4, 1}, {1, 1, 4}), std::nullopt);
}

TEST(ResampleLabels, SettlesATieAsEachOfNnUnetsFunctionsDoes) {
  std::array<int16_t, 2> pair{1, 2};
  const auto winner = [&](LabelVote vote) {
    return resample_labels({.all_axes = Interpolation::kSpline1, .vote = vote},
                           {{1, 1, 2}, {1, 1, 1}}, {{1, 1, 1}, {1, 1, 2}},
                           Buffer<int16_t>(pair))[0];
  };
  EXPECT_EQ(winner(LabelVote::kHalfOrMore), 2);
  EXPECT_EQ(winner(LabelVote::kLargestHalfShare), 1);
  EXPECT_EQ(winner(LabelVote::kAbsoluteMajority), 0);
}

/// Halves every axis that has more than one voxel.
std::vector<int16_t> halved(std::vector<int16_t> labels, const Shape& shape,
                            const Resampling& how) {
  Shape half = shape;
  for (int64_t& size : half) size = (size + 1) / 2;
  const Buffer<int16_t> result =
      resample_labels(how, {shape, {1, 1, 1}}, {half, {2, 2, 2}}, Buffer<int16_t>(labels));
  return {result.begin(), result.end()};
}

TEST(ResampleLabels, GivesEqualSharesToTheNearestLowestOrHighestLabel) {
  for (const auto method : {Interpolation::kSpline1, Interpolation::kTorchLinear}) {
    const auto with = [&](LabelTie tie) {
      return halved({1, 2, 4, 3, 5, 5}, {1, 1, 6}, {.all_axes = method, .tie = tie});
    };
    EXPECT_THAT(with(LabelTie::kNearest), ElementsAre(2, 3, 5));
    EXPECT_THAT(with(LabelTie::kLowest), ElementsAre(1, 3, 5));
    EXPECT_THAT(with(LabelTie::kHighest), ElementsAre(2, 4, 5));
  }
}

TEST(ResampleLabels, TakesTheLargestShareEvenBelowOneHalf) {
  const Resampling linear{.all_axes = Interpolation::kSpline1};
  EXPECT_THAT(halved({7, 7, 7, 1, 2, 2, 4, 4}, {2, 2, 2}, linear), ElementsAre(7));
  // The nearest voxel is the last, and its label is not among the two that tie.
  EXPECT_THAT(halved({6, 6, 6, 5, 5, 5, 9, 9}, {2, 2, 2}, linear), ElementsAre(5));
}

TEST(ResampleLabels, SettlesTiesOfWideKernelsToo) {
  std::array<int16_t, 3> thirds{3, 2, 1};
  const auto with = [&](LabelTie tie) {
    return resample_labels({.all_axes = Interpolation::kTorchArea, .tie = tie},
                           {{1, 1, 3}, {1, 1, 1}}, {{1, 1, 1}, {1, 1, 3}},
                           Buffer<int16_t>(thirds))[0];
  };
  EXPECT_EQ(with(LabelTie::kNearest), 2);
  EXPECT_EQ(with(LabelTie::kLowest), 1);
  EXPECT_EQ(with(LabelTie::kHighest), 3);
}

}  // namespace
}  // namespace tileseg
