#include "scan/plausibility.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "files/text.h"

namespace tileseg {
namespace {

std::vector<float> sample_of(std::span<const float> values, const Shape& shape) {
  constexpr int64_t kSamples = 100'000;
  // A step that shares no factor with a plane's size visits all of its rows and columns.
  int64_t step = 1 + std::ssize(values) / kSamples;
  while (std::gcd(step, shape[1] * shape[2]) != 1) ++step;
  std::vector<float> sample;
  for (int64_t i = 0; i < std::ssize(values); i += step) sample.push_back(values[i]);
  return sample;
}

/// The window holds nearly all of the training data's foreground. The same scheme also serves for
/// PET and other calibrated images, so the window decides what is expected.
bool is_off_scale(const std::vector<float>& sample, const Normalization& window) {
  const auto [lowest, highest] = std::ranges::minmax(sample);
  const double width = window.upper - window.lower;
  const auto above =
      std::ranges::count_if(sample, [&](float value) { return value > window.upper; });
  // Every CT has air or fat. Shifted, windowed and MR values have nothing below 0.
  const bool lacks_negatives = lowest >= 0 && (window.lower < 0 || above > std::ssize(sample) / 4);
  // Standardised or scaled to one.
  const bool narrow = width > 100 && highest - lowest < 50;
  return lacks_negatives || narrow;
}

/// Empty if there is nothing to say.
std::string value_warning(std::span<const float> values, const Shape& shape,
                          const Normalization& normalization) {
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end())
    return "every voxel is " + number_text(values.front());
  if (normalization.scheme != Normalization::Scheme::kCt) return {};
  const std::vector<float> sample = sample_of(values, shape);
  if (!is_off_scale(sample, normalization)) return {};
  const auto [lowest, highest] = std::ranges::minmax(sample);
  return "values from about " + number_text(lowest) + " to " + number_text(highest) +
         " do not look like the Hounsfield units of the model's CT scans, whose foreground ran "
         "from " +
         number_text(normalization.lower) + " to " + number_text(normalization.upper);
}

std::string spacing_warning(const Pipeline& pipeline, const Image& image, const Shape& shape) {
  // Thick slices differ from a model's tenfold along one axis. Wrong units change all of them.
  constexpr double kFarOnAverage = 5;
  constexpr double kFarOnOneAxis = 25;
  Spacing expected = image.spacing;
  double sum = 0;
  double largest = 0;
  int axes = 0;
  for (int axis = pipeline.slicewise ? 1 : 0; axis < 3; ++axis) {
    const int own = pipeline.transpose[axis];
    expected[own] = pipeline.spacing[axis];
    if (shape[own] == 1) continue;
    const double difference = std::log(image.spacing[own] / expected[own]);
    sum += difference;
    largest = std::max(largest, std::abs(difference));
    ++axes;
  }
  if (std::abs(sum) <= axes * std::log(kFarOnAverage) && largest <= std::log(kFarOnOneAxis))
    return {};
  return "its spacing of " + triple_text(image.spacing) + " is far from the model's " +
         triple_text(expected) + "; check the header and its unit";
}

}  // namespace

std::vector<std::string> plausibility_warnings(const Pipeline& pipeline, const Image& image,
                                               std::optional<Shape> sampled_shape) {
  std::vector<std::string> warnings;
  const int64_t voxels = voxel_count(image.shape);
  const int64_t channels = std::min(image.channels, std::ssize(pipeline.channels));
  for (int64_t channel = 0; channel < channels; ++channel) {
    const std::string warning = value_warning(std::span(&image.voxels[channel * voxels], voxels),
                                              image.shape, pipeline.channels[channel]);
    if (warning.empty()) continue;
    warnings.push_back((channels > 1 ? "in channel " + std::to_string(channel) + ", " : "") +
                       warning);
  }
  if (std::string warning = spacing_warning(pipeline, image, sampled_shape.value_or(image.shape));
      !warning.empty())
    warnings.push_back(std::move(warning));
  return warnings;
}

}  // namespace tileseg
