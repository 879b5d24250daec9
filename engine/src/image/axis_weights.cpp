// Compiled without fused multiply-add: coordinates that land halfway between two voxels must
// round as they do in SciPy.
#include "image/axis_weights.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>

#include "support/parallel.h"

namespace tileseg {
namespace {

/// Weights on consecutive inputs from `first`, which may reach past either end.
struct Stencil {
  int64_t first = 0;
  std::vector<double> weights{1.0};
};
using StencilAt = std::function<Stencil(int64_t output)>;

int64_t floor_index(double coordinate) { return static_cast<int64_t>(std::floor(coordinate)); }

/// The centred B-spline of an order from 1, as a sum of truncated powers.
double b_spline(int order, double x) {
  const double from_edge = (order + 1) / 2.0 - std::abs(x);
  double sum = 0;
  double binomial = 1;
  for (int k = 0; k < from_edge; ++k) {
    sum += binomial * std::pow(from_edge - k, order);
    binomial *= -static_cast<double>(order + 1 - k) / (k + 1);
  }
  return sum / std::tgamma(order + 1);
}

/// The spline prefilter's impulse response at 0, 1, 2..., as far as fp32 can tell it from zero.
/// It is the inverse of the sampled B-spline, taken in the frequency domain.
std::vector<double> prefilter_response(int order) {
  constexpr int kFrequencies = 128;
  constexpr double kNegligible = 1e-7;
  const std::array samples{b_spline(order, 0), b_spline(order, 1), b_spline(order, 2)};
  std::vector<double> response;
  while (response.empty() || std::abs(response.back()) > kNegligible) {
    double sum = 0;
    for (int m = 0; m < kFrequencies; ++m) {
      const double angle = 2 * std::numbers::pi * m / kFrequencies;
      sum += std::cos(angle * static_cast<double>(response.size())) /
             (samples[0] + 2 * samples[1] * std::cos(angle) + 2 * samples[2] * std::cos(2 * angle));
    }
    response.push_back(sum / kFrequencies);
  }
  return response;
}

Stencil spline_stencil(int order, const std::vector<double>& response, double x) {
  const int64_t reach = std::ssize(response) - 1;
  const int64_t first_knot = floor_index(x - (order - 1) / 2.0);
  Stencil stencil{first_knot - reach, std::vector<double>(order + 1 + 2 * reach)};
  for (int knot = 0; knot <= order; ++knot) {
    const double basis = b_spline(order, x - static_cast<double>(first_knot + knot));
    for (int64_t k = -reach; k <= reach; ++k) {
      stencil.weights[knot + reach + k] += basis * response[std::abs(k)];
    }
  }
  return stencil;
}

StencilAt spline_stencils(int order, int64_t input_size, int64_t output_size) {
  const double zoom = static_cast<double>(input_size) / static_cast<double>(output_size);
  const auto coordinate = [zoom](int64_t i) { return (static_cast<double>(i) + 0.5) * zoom - 0.5; };
  if (order == 0) return [=](int64_t i) { return Stencil{floor_index(coordinate(i) + 0.5)}; };
  if (order == 1) {
    return [=](int64_t i) {
      const double x = std::clamp(coordinate(i), 0.0, static_cast<double>(input_size - 1));
      const double lower = 1 - (x - std::floor(x));
      return Stencil{floor_index(x), {lower, 1 - lower}};
    };
  }
  return [=, response = prefilter_response(order)](int64_t i) {
    return spline_stencil(order, response, coordinate(i));
  };
}

/// Keys' cubic convolution with PyTorch's parameter.
double cubic_kernel(double distance) {
  constexpr double kA = -0.75;
  return distance <= 1 ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1
                       : kA * (((distance - 5) * distance + 8) * distance - 4);
}

StencilAt stencils(Interpolation method, int64_t input_size, int64_t output_size) {
  if (input_size == output_size) return [](int64_t i) { return Stencil{i}; };
  // PyTorch computes its coordinates in fp32, and near a tie the rounding picks the neighbour.
  const float scale = static_cast<float>(input_size) / static_cast<float>(output_size);
  const auto torch_coordinate = [scale](int64_t i) -> double {
    return std::fma(scale, static_cast<float>(i) + 0.5F, -0.5F);
  };
  switch (method) {
    case Interpolation::kTorchNearest:
      return [=](int64_t i) { return Stencil{floor_index(scale * static_cast<float>(i))}; };
    case Interpolation::kTorchNearestExact:
      return [=](int64_t i) {
        return Stencil{floor_index(static_cast<float>(std::max(0.0, torch_coordinate(i)) + 0.5))};
      };
    case Interpolation::kTorchLinear:
      return [=](int64_t i) {
        const double x = std::max(0.0, torch_coordinate(i));
        const double upper = x - std::floor(x);
        return Stencil{floor_index(x), {1 - upper, upper}};
      };
    case Interpolation::kTorchCubic:
      return [=](int64_t i) {
        const double x = torch_coordinate(i);
        const double t = x - std::floor(x);
        return Stencil{
            floor_index(x) - 1,
            {cubic_kernel(1 + t), cubic_kernel(t), cubic_kernel(1 - t), cubic_kernel(2 - t)}};
      };
    case Interpolation::kTorchArea:
      return [=](int64_t i) {
        const int64_t first = i * input_size / output_size;
        const int64_t count = ceil_div((i + 1) * input_size, output_size) - first;
        return Stencil{first, std::vector<double>(count, 1 / static_cast<double>(count))};
      };
    default:
      return spline_stencils(static_cast<int>(method), input_size, output_size);
  }
}

AxisWeights banded(const StencilAt& stencil_at, int64_t input_size, int64_t output_size) {
  std::vector<Stencil> rows;
  AxisWeights result;
  result.input_size = input_size;
  result.zoom = static_cast<double>(output_size) / static_cast<double>(input_size);
  for (int64_t i = 0; i < output_size; ++i) {
    rows.push_back(stencil_at(i));
    result.taps = std::max(result.taps, std::min(input_size, std::ssize(rows.back().weights)));
  }
  result.weights.resize(output_size * result.taps);
  for (int64_t i = 0; i < output_size; ++i) {
    const int64_t first = std::clamp<int64_t>(rows[i].first, 0, input_size - result.taps);
    result.first.push_back(first);
    for (int64_t t = 0; t < std::ssize(rows[i].weights); ++t) {
      const int64_t input = std::clamp<int64_t>(rows[i].first + t, 0, input_size - 1);
      result.weights[i * result.taps + input - first] += rows[i].weights[t];
    }
  }
  return result;
}

}  // namespace

std::vector<float> AxisWeights::weight_pairs() const {
  std::vector<float> pairs(2 * output_size());
  for (int64_t i = 0; i < output_size(); ++i) {
    for (int64_t tap = 0; tap < taps; ++tap)
      pairs[2 * i + tap] = static_cast<float>(weight(i, tap));
  }
  return pairs;
}

AxisWeights axis_weights(Interpolation method, int64_t input_size, int64_t output_size) {
  return banded(stencils(method, input_size, output_size), input_size, output_size);
}

AxisWeights spline_weights(int order, int64_t input_size, const std::vector<double>& places) {
  const std::vector<double> response = prefilter_response(order);
  return banded([&](int64_t i) { return spline_stencil(order, response, places[i]); }, input_size,
                std::ssize(places));
}

}  // namespace tileseg
