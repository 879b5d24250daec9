// Assertions that several test programs use.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <string>
#include <vector>

#include "tileseg/predictor.h"

namespace tileseg {

using testing::ElementsAre;
using testing::HasSubstr;

/// The message of the `Failure` that `call` throws.
template <class Failure, class Call>
std::string message_of(Call call) {
  try {
    call();
  } catch (const Failure& failure) {
    return failure.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

/// Infinite if the sizes differ or a value is NaN. Fails the test if either side is empty.
template <class A, class B>
double largest_difference(const A& a, const B& b) {
  EXPECT_TRUE(std::ssize(a) > 0 && std::ssize(b) > 0) << "there is nothing to compare";
  if (std::ssize(a) != std::ssize(b) || std::ssize(a) == 0) return INFINITY;
  double largest = 0;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    const double difference = std::abs(static_cast<double>(a[i]) - static_cast<double>(b[i]));
    largest = std::isnan(difference) ? INFINITY : std::max(largest, difference);
  }
  return largest;
}

/// 1 if the sizes differ. Fails the test if either side is empty.
template <class A, class B>
double share_that_differs(const A& a, const B& b) {
  EXPECT_TRUE(std::ssize(a) > 0 && std::ssize(b) > 0) << "there is nothing to compare";
  if (std::ssize(a) != std::ssize(b) || a.empty()) return 1;
  double count = 0;
  for (int64_t i = 0; i < std::ssize(a); ++i) count += a[i] != b[i] ? 1 : 0;
  return count / static_cast<double>(a.size());
}

/// One way to run tiles.
struct Runner {
  std::string name;
  PredictorOptions options;

  bool simulated = false;  ///< The tuned GPU backend, run on the host.

  bool is_half() const {
    return options.precision == Precision::kFp16 ||
           (options.device.type == Device::Type::kCuda && options.precision == Precision::kAuto);
  }
  /// Why its tests must be skipped here; empty if they can run.
  std::string why_absent() const {
    try {
      if (!simulated) options.check();
      return {};
    } catch (const Error& error) {
      return error.what();
    }
  }
  friend std::ostream& operator<<(std::ostream& out, const Runner& runner) {
    return out << runner.name;
  }
};

/// Every backend and instruction set, whether or not this machine has it.
inline std::vector<Runner> all_runners() {
  std::vector<Runner> runners{
      {"aten", {.backend = Backend::kAten}},
      {"cuda", {.device = Device::parse("cuda")}},
      {"cuda_fp32", {.device = Device::parse("cuda"), .precision = Precision::kFp32}},
      {"cuda_aten", {.device = Device::parse("cuda"), .backend = Backend::kAten}}};
  for (const auto set :
       {InstructionSet::kAvx512, InstructionSet::kAvx2, InstructionSet::kPortable}) {
    runners.push_back({to_string(set), {.backend = Backend::kTuned, .instruction_set = set}});
  }
  return runners;
}

}  // namespace tileseg
