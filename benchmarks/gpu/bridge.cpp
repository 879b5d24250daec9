// The engine behind a few C functions, so that the benchmark can give it the arrays and weights
// that nnU-Net gets. bridge.py repeats the two structs.
#include <algorithm>
#include <chrono>

#include "diagnosis/synthetic_model.h"
#include "tileseg/predictor.h"

namespace tileseg {

// NOLINTBEGIN(misc-use-internal-linkage): the exported functions take them
/// A plain 3D U-Net with one input channel and nnU-Net's default resampling.
struct BridgeModel {
  Shape patch;
  Spacing spacing;
  int64_t classes;
  int64_t stages;
  const int64_t* features;
  /// For each fold, each layer's weight and bias in the order in which they run.
  const float* weights;
  int64_t weight_count;
  bool mirror;
  bool is_ct;                        ///< Else a z-score within the mask.
  std::array<double, 4> statistics;  ///< Lower, upper, mean, deviation.
};

struct BridgeRun {
  double preparing_seconds;
  double network_seconds;
  double seconds;
  int64_t tiles;
  bool sums_on_device;
};
// NOLINTEND(misc-use-internal-linkage)

namespace {

/// Takes one fold from the front of `rest`.
FoldWeights take_fold(const Network& network, std::span<const float>& rest) {
  const auto take = [&](int64_t count) {
    if (count > std::ssize(rest)) throw ModelError("the weights do not fill the network");
    Buffer<float> values(count);
    std::ranges::copy(rest.first(count), values.begin());
    rest = rest.subspan(count);
    return values;
  };
  const std::vector<ValueShape> shapes = infer_shapes(network);
  FoldWeights fold;
  for (const Layer& layer : network.layers) {
    const int64_t inputs = shapes[layer.inputs[0]].channels;
    const int64_t outputs = layer.output_channels;
    if (outputs > 0) {
      fold.push_back({take(inputs * outputs * voxel_count(layer.kernel)), take(outputs)});
    } else if (layer.kind == LayerKind::kInstanceNorm) {
      fold.push_back({take(inputs), take(inputs)});
    } else {
      fold.emplace_back();
    }
  }
  return fold;
}

Model model_of(const BridgeModel& given) {
  SyntheticUnet unet{.classes = given.classes, .patch = given.patch};
  for (const int64_t features : std::span(given.features, given.stages))
    unet.stages.push_back({features});
  unet.stages.front().stride = {1, 1, 1};
  const Network network = make_network(unet);
  std::vector<FoldWeights> folds;
  for (std::span rest(given.weights, given.weight_count); !rest.empty();)
    folds.push_back(take_fold(network, rest));
  const auto [lower, upper, mean, deviation] = given.statistics;
  const auto scheme = given.is_ct ? Normalization::Scheme::kCt : Normalization::Scheme::kZScore;
  return {{.spacing = given.spacing,
           .channels = {{scheme, !given.is_ct, lower, upper, mean, deviation}},
           .logit_resampling = {.all_axes = Interpolation::kSpline1,
                                .fine_axes = Interpolation::kSpline1},
           .mirror_axes = {0, 1, 2}},
          network,
          folds};
}

std::unique_ptr<Predictor> predictor;

/// Null, or what went wrong.
template <class Call>
const char* failure_of(Call call) {
  static std::string message;
  try {
    call();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" {

/// Fails where another backend would run in place of the usual one.
const char* bridge_open(const BridgeModel* model, const char* device) {
  return failure_of([&] {
    predictor = std::make_unique<Predictor>(
        model_of(*model),
        PredictorOptions{.device = Device::parse(device), .mirror = model->mirror});
    if (!predictor->warnings().empty()) throw ComputeError(predictor->warnings().front());
  });
}

const char* bridge_predict(float* voxels, const Shape* shape, const Spacing* spacing,
                           uint16_t* labels, BridgeRun* run) {
  return failure_of([&] {
    const auto start = std::chrono::steady_clock::now();
    const auto seconds = [&] {
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    const PreparedScan scan = predictor->prepare(
        {1, *shape, *spacing, Buffer<float>(std::span(voxels, voxel_count(*shape)))});
    const double preparing = seconds();
    const Prediction result = predictor->predict(scan);
    *run = {preparing, result.report.network_seconds, seconds(), result.report.tiles,
            result.report.sums == MemoryPolicy::kDevice};
    std::ranges::copy(result.labels.voxels, labels);
  });
}

/// Must be called before CUDA shuts down.
void bridge_close() { predictor.reset(); }
}

}  // namespace tileseg
