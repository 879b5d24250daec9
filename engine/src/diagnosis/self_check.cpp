#include "diagnosis/self_check.h"

#include "backends/select.h"
#include "diagnosis/synthetic_model.h"

namespace tileseg {
namespace {

std::vector<Model> small_models() {
  constexpr Shape kOne{1, 1, 1};
  constexpr Shape kFlat{1, 3, 3};
  const Pipeline pipeline{.spacing = {1.2, 0.9, 1.1},
                          .logit_resampling = {.all_axes = Interpolation::kSpline1},
                          .mirror_axes = {1, 2}};
  return {make_model({.classes = 5,
                      .patch = {8, 16, 12},
                      .stages = {{.features = 12, .stride = kOne}, {32}},
                      .residual = true,
                      .folds = 2,
                      .pipeline = pipeline}),
          // It has too many channels for the GPU to fuse its first convolution.
          make_model({.input_channels = 8,
                      .patch = {1, 16, 16},
                      .stages = {{8, kFlat, kOne}, {16, kFlat, {1, 2, 2}}},
                      .pipeline = pipeline})};
}

void compare(const Model& model, PredictorOptions options, const BackendFactory& make_backend,
             BackendCheck& check) {
  const Image scan = random_image(model.network().input_channels, {12, 13, 17});
  const Request request{.probabilities = true};
  const PredictorOptions reference{.backend = Backend::kAten};
  const TensorPrediction expected =
      SlidingWindow(model, reference, make_unchecked_backend(model, reference))
          .segment(prepare(model, scan, nullptr), request);
  for (const MemoryPolicy policy : {MemoryPolicy::kDevice, MemoryPolicy::kHost}) {
    options.memory_policy = policy;
    SlidingWindow window(model, options, make_backend(model, options));
    check.backend = window.backend_name();
    const TensorPrediction found =
        window.segment(prepare(model, scan, nullptr, window.resample_when()), request);
    // A label may differ from the reference's only where the two classes are nearly level.
    const at::Tensor of_label =
        expected.probabilities.gather(0, found.labels.to(at::kLong).unsqueeze(0));
    for (const at::Tensor& differences : {found.probabilities.sub(expected.probabilities).abs(),
                                          expected.probabilities.amax(0).sub(of_label).div(2)}) {
      check.difference = std::max(check.difference, differences.nan_to_num(1).max().item<double>());
    }
  }
}

}  // namespace

BackendCheck check_backend(const PredictorOptions& options, const BackendFactory& make_backend) {
  // What the case at hand does with mirrors, steps and limits is no matter here.
  const PredictorOptions checked{.device = options.device,
                                 .backend = options.backend,
                                 .instruction_set = options.instruction_set,
                                 .precision = options.precision};
  BackendCheck check{.device = options.device,
                     .backend = options.backend == Backend::kAten ? "aten" : "tuned",
                     .tolerance = runs_in_half(options) ? 2e-2 : 2e-4};
  try {
    for (const Model& model : small_models()) compare(model, checked, make_backend, check);
    if (check.difference > check.tolerance) {
      check.problem =
          "its probabilities differ from ATen's on the CPU by " + std::to_string(check.difference);
    }
  } catch (const c10::Error& error) {
    check.problem = error.what_without_backtrace();
  } catch (const std::exception& error) {
    check.problem = error.what();
  }
  return check;
}

}  // namespace tileseg
