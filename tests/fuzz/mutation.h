// Seeded damage to sound inputs, for the property tests.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace tileseg {

/// Changes, drops or repeats a few of the first `reach` bytes.
inline std::string mutated(std::string bytes, size_t reach, std::mt19937& dice) {
  constexpr std::string_view kExtremes("\x00\x01\x7f\x80\xff", 5);
  for (size_t edits = 1 + dice() % 3; edits > 0 && !bytes.empty(); --edits) {
    const size_t at = dice() % std::min(reach, bytes.size());
    const size_t length = 1 + dice() % 8;
    // clang-format off
    switch (dice() % 8) {
      case 0: bytes.erase(at, length); break;
      case 1: bytes.insert(at, bytes.substr(dice() % bytes.size(), length)); break;
      case 2: case 3: bytes[at] = kExtremes[dice() % kExtremes.size()]; break;
      default: bytes[at] = static_cast<char>(dice()); break;
    }
    // clang-format on
  }
  return bytes;
}

/// Runs `attempt`, which returns whether its input was accepted, once with each seed. Unless both
/// outcomes occur, the inputs do not reach far enough to test anything.
template <class Attempt>
void expect_both_outcomes(unsigned seeds, Attempt attempt) {
  unsigned accepted = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    std::mt19937 dice(seed);
    ASSERT_NO_THROW(accepted += attempt(dice) ? 1 : 0) << "seed " << seed;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, seeds);
}

}  // namespace tileseg
