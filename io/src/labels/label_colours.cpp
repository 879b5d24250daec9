#include "labels/label_colours.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace tileseg {
namespace {

using Lab = std::array<int64_t, 3>;

/// Returns CIELAB under D65, in whole hundredths, so that no library's rounding decides a tie.
Lab lab_of(const Colour& colour) {
  std::array<double, 3> linear{};
  std::ranges::transform(colour, linear.begin(), [](uint8_t channel) {
    const double value = channel / 255.0;
    return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
  });
  const auto response = [&](double red, double green, double blue) {
    const double share = red * linear[0] + green * linear[1] + blue * linear[2];
    return share > 0.008856 ? std::cbrt(share) : 7.787 * share + 16.0 / 116;
  };
  // NOLINTNEXTLINE(modernize-use-std-numbers): the first factor only happens to be like log10(e).
  const double x = response(0.4339, 0.3762, 0.1899);
  const double y = response(0.2126, 0.7152, 0.0722);
  const double z = response(0.0178, 0.1095, 0.8727);
  return {std::llround(11600 * y - 1600), std::llround(50000 * (x - y)),
          std::llround(20000 * (y - z))};
}

int64_t squared_distance(const Lab& first, const Lab& second) {
  int64_t sum = 0;
  for (size_t i = 0; i < first.size(); ++i) sum += (first[i] - second[i]) * (first[i] - second[i]);
  return sum;
}

struct Candidate {
  Colour colour;
  Lab lab;
  int64_t to_nearest_chosen = std::numeric_limits<int64_t>::max();
};

/// Dark and greyish colours are left out, since they vanish on a scan.
std::vector<Candidate> candidates() {
  constexpr int kLevels = 16;
  constexpr int64_t kLowestLightness = 4000;
  constexpr int64_t kLowestChroma = 2500;
  std::vector<Candidate> all;
  for (int index = 0; index < kLevels * kLevels * kLevels; ++index) {
    const auto level = [&](int step) { return static_cast<uint8_t>(index / step % kLevels * 17); };
    const Colour colour{level(kLevels * kLevels), level(kLevels), level(1)};
    const Lab lab = lab_of(colour);
    if (lab[0] >= kLowestLightness &&
        squared_distance(lab, {lab[0], 0, 0}) >= kLowestChroma * kLowestChroma)
      all.push_back({colour, lab});
  }
  return all;
}

/// Each colour is the one that is furthest from all before it, as Glasbey et al. (2007) propose.
/// Orange and blue come first, because colour-blind people can tell those two apart.
std::vector<Colour> make_palette() {
  constexpr size_t kColours = 256;
  std::vector<Colour> palette{{255, 136, 34}, {0, 153, 255}};
  std::vector<Candidate> pool = candidates();
  for (size_t next = 0; palette.size() < kColours; ++next) {
    const Lab chosen = lab_of(palette[next]);
    for (Candidate& each : pool)
      each.to_nearest_chosen = std::min(each.to_nearest_chosen, squared_distance(each.lab, chosen));
    if (next + 1 == palette.size())
      palette.push_back(std::ranges::max(pool, {}, &Candidate::to_nearest_chosen).colour);
  }
  return palette;
}

}  // namespace

Colour label_colour(uint16_t label) {
  static const std::vector<Colour> palette = make_palette();
  return palette[(std::max<size_t>(label, 1) - 1) % palette.size()];
}

}  // namespace tileseg
