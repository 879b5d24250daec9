// What the tuned GPU backend has beyond the suite over every backend.
#include <future>

#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/schedule.h"
#include "backends/devices.h"
#include "diagnosis/synthetic_model.h"
#include "engine/simulated_device.h"
#include "engine/simulated_queue.h"
#include "image/resample_on_device.h"
#include "support/checks.h"
#include "support/tensors.h"
#include "window/run_mode.h"

namespace tileseg {
namespace {

using cuda::Step;

Model small_model(bool residual = false) {
  return make_model({.patch = {8, 8, 8},
                     .stages = {{.features = 8, .stride = {1, 1, 1}}, {12}, {16}},
                     .residual = residual});
}

/// A letter for each step, in capitals if it writes into a concat.
std::string steps_of(const Model& model) {
  std::string letters;
  for (const Step& step : cuda::make_schedule(model.network(), 1, 2).steps) {
    letters += std::string_view(step.joint ? "CNAPS" : "cnaps")[static_cast<size_t>(step.kind)];
  }
  return letters;
}

TEST(Schedule, HasNoStepForABiasAnActivationAnAddOrAConcat) {
  // Convolve, normalise, apply, pool, spread. The head applies the last norm.
  EXPECT_EQ(steps_of(small_model()),
            "cnacnA"
            "cnacnA"
            "cnacna"
            "cS"
            "cnacna"
            "cS"
            "cnacn");
  EXPECT_EQ(steps_of(small_model(true)),
            "cnacnA"
            "cnacnpcnA"
            "cnacnpcna"
            "cS"
            "cnacna"
            "cS"
            "cnacn");
}

TEST(Schedule, NoStepReadsWhatAnotherHasOverwritten) {
  for (const bool residual : {false, true}) {
    const cuda::Schedule schedule = cuda::make_schedule(small_model(residual).network(), 4, 2);
    std::vector<size_t> owner(schedule.plan.arena_size, cuda::kNoBuffer);
    const auto bytes = [&](size_t buffer) {
      if (buffer == cuda::kNoBuffer) return std::span<size_t>();
      EXPECT_EQ(schedule.plan.slots[buffer].offset % 256, 0);
      return std::span(owner).subspan(schedule.plan.slots[buffer].offset,
                                      schedule.plan.slots[buffer].size);
    };
    const auto expect_intact = [&](const cuda::Term& term) {
      for (const size_t buffer : {term.buffer, term.measured_affine}) {
        EXPECT_EQ(std::ranges::count(bytes(buffer), buffer), std::ssize(bytes(buffer)));
      }
    };
    std::ranges::fill(bytes(schedule.input), schedule.input);
    for (const Step& step : schedule.steps) {
      for (const size_t written :
           {step.output, step.scratch, step.joint ? step.joint->buffer : cuda::kNoBuffer}) {
        std::ranges::fill(bytes(written), written);
      }
      std::ranges::for_each(step.terms, expect_intact);
    }
    expect_intact(schedule.features);
  }
}

TEST(Schedule, TheStandardNetworkTakesFourOfItsLargestTensors) {
  const int64_t tensor = int64_t{128} * 128 * 128 * 32 * 2;
  const int64_t arena =
      cuda::make_schedule(make_network(SyntheticUnet::standard(25)), 1, 2).plan.arena_size;
  EXPECT_GE(arena, 3 * tensor);
  EXPECT_LE(arena, 4 * tensor + tensor / 4);
}

TEST(Schedule, RefusesTensorsBeyond32BitIndices) {
  SyntheticUnet unet = SyntheticUnet::standard(2);
  unet.patch = {256, 512, 256};
  EXPECT_THAT(message_of<ComputeError>([&] { cuda::make_schedule(make_network(unet), 1, 2); }),
              HasSubstr("2^31"));
}

TEST(Batches, FillTheDeviceWithinItsMemory) {
  const auto tiles_at_once = [](const Shape& patch, int64_t mirrors, int64_t free_bytes) {
    const Model model = make_model({.patch = patch, .stages = {{8, {1, 3, 3}, {1, 1, 1}}}});
    return cuda::make_executor(model, mirrors, free_bytes, make_simulated_queue(at::kHalf))
        ->tiles_at_once();
  };
  EXPECT_EQ(tiles_at_once({1, 512, 512}, 1, INT64_MAX), 8);
  EXPECT_EQ(tiles_at_once({1, 512, 512}, 4, INT64_MAX), 2);
  EXPECT_EQ(tiles_at_once({1, 512, 512}, 1, 1000), 1);
  EXPECT_EQ(tiles_at_once({1, 16, 16}, 2, INT64_MAX), 32);
}

BackendFactory tampered(const std::function<void(cuda::Kernel&)>& tamper) {
  return [tamper](const Model& model, const PredictorOptions& options) {
    return make_queue_backend(model, options, make_simulated_queue(at::kHalf, tamper));
  };
}

template <class K>
std::string problem_with(const std::function<void(K&)>& fault) {
  return check_backend({.precision = Precision::kFp16}, tampered([&](cuda::Kernel& kernel) {
                         if (K* found = std::get_if<K>(&kernel)) fault(*found);
                       }))
      .problem;
}

TEST(SelfCheck, PassesSoundKernelsAndNoticesAFaultInEach) {
  using namespace cuda;
  EXPECT_EQ(problem_with<Gather>([](Gather&) {}), "");
  for (const std::string& problem :
       {problem_with<Gather>([](Gather& k) { k.samples[1].mirror = 0; }),
        problem_with<Combine>([](Combine& k) { k.second.data = nullptr; }),
        problem_with<Pool>([](Pool& k) { k.window.x = 1; }),
        problem_with<Spread>([](Spread& k) { k.input.affine = nullptr; }),
        problem_with<Measure>([](Measure& k) { k.samples /= 2; }),
        problem_with<Normalize>([](Normalize& k) { k.epsilon = 1; }),
        problem_with<Head>([](Head& k) { k.share *= 1.2F; }),
        problem_with<Finish>([](Finish& k) { k.x.label_stride = 0; })}) {
    EXPECT_NE(problem, "");
  }
  EXPECT_EQ(problem_with<Head>([](Head&) { TORCH_CHECK(false, "no kernel image"); }),
            "no kernel image");
}

TEST(SelfCheck, AtenRunsWithAWarningWhereTheTunedBackendCannot) {
  const Model model = small_model();
  const BackendParts sound = tuned_or_aten(model, {}, {}, tampered({}));
  EXPECT_EQ(sound.executor->name(), "tuned (fp16)");
  EXPECT_TRUE(sound.warnings.empty());
  const BackendParts unsound = tuned_or_aten(model, {}, {.problem = "it differs"}, tampered({}));
  EXPECT_EQ(unsound.executor->name(), "aten (fp32)");
  EXPECT_THAT(unsound.warnings, ElementsAre(HasSubstr("it differs")));
  const auto too_large = [](const Model&, const PredictorOptions&) -> BackendParts {
    throw ComputeError("too large");
  };
  EXPECT_THAT(tuned_or_aten(model, {}, {}, too_large).warnings,
              ElementsAre(HasSubstr("too large")));
}

TEST(Doctor, FindsEveryBackendSound) {
  const Diagnosis diagnosis = diagnose();
  EXPECT_EQ(diagnosis.backends.size(),
            1 + available_instruction_sets().size() + 4 * usable_gpus().size());
  for (const BackendCheck& check : diagnosis.backends)
    EXPECT_EQ(check.problem, "") << check.backend;
}

TEST(ResampleOnDevice, GivesWhatTheHostGives) {
  const RunMode mode;
  const Grid from{{6, 140, 9}, {4, 1, 1}};
  const Image image = random_image(1, from.shape);
  const std::vector<Device> gpus = usable_gpus();
  const at::Device device = gpus.empty() ? simulated_device() : at::Device(to_string(gpus[0]));
  for (const Shape& shape : {Shape{9, 300, 7}, Shape{6, 131, 9}, Shape{4, 140, 9}}) {
    for (const bool apart : {false, true}) {
      for (const auto method :
           {Interpolation::kSpline0, Interpolation::kSpline3, Interpolation::kTorchLinear}) {
        const ResamplePlan plan = plan_resampling({.separate_coarse_axis = apart,
                                                   .all_axes = method,
                                                   .fine_axes = method,
                                                   .coarse_axis = Interpolation::kSpline1},
                                                  from, {shape, {1, 1, 1}});
        Buffer<float> expected(voxel_count(shape));
        resample(plan, image.voxels, expected.data());
        const at::Tensor found =
            resample_on_device(plan, borrow_tensor(image.voxels.data(), from.shape).to(device));
        EXPECT_LE(largest_difference(adopt_tensor<float>(found.to(at::kCPU)), expected), 1e-5);
      }
    }
  }
}

Model many_classes() {
  return make_model({.classes = 64,
                     .patch = {32, 64, 64},
                     .stages = {{.features = 8, .stride = {1, 1, 1}}, {8}}});
}

TEST(RealGpu, ALimitSendsTheSumsToTheHost) {
  PredictorOptions options{.device = Device::parse("cuda"), .step_size = 1};
  if (const std::string why = Runner{"cuda", options}.why_absent(); !why.empty())
    GTEST_SKIP() << why;
  const Model model = many_classes();
  const Image scan = random_image(1, {32, 512, 1024});  // 4.3 GB of sums
  const Prediction unlimited = Predictor(model, options).predict(scan);
  options.device_memory_limit = 3'000'000'000;
  // Its graphs must outlive the thread that recorded them.
  Predictor predictor =
      std::async(std::launch::async, [&] { return Predictor(model, options); }).get();
  const Prediction limited = predictor.predict(scan);
  EXPECT_EQ(unlimited.report.sums, MemoryPolicy::kDevice);
  EXPECT_EQ(limited.report.sums, MemoryPolicy::kHost);
  EXPECT_FALSE(limited.report.fell_back_to_host);
  EXPECT_LE(share_that_differs(limited.labels.voxels, unlimited.labels.voxels), 1e-3);
}

TEST(RealGpu, FallsBackToTheHostWhenItsMemoryIsFull) {
  const PredictorOptions options{
      .device = Device::parse("cuda"), .memory_policy = MemoryPolicy::kDevice, .step_size = 1};
  if (const std::string why = Runner{"cuda", options}.why_absent(); !why.empty())
    GTEST_SKIP() << why;
  Predictor predictor(many_classes(), options);
  EXPECT_EQ(predictor.backend_name(), "tuned (fp16)");
  const Image scan = random_image(1, {32, 512, 512});  // 2.1 GB of sums
  const Prediction roomy = predictor.predict(scan);
  release_cached_memory(options.device);
  const at::Tensor ballast = allocate_tensor({device_room(options.device, 0).free - 1'800'000'000},
                                             at::kByte, at::Device("cuda:0"));
  const Prediction tight = predictor.predict(scan);
  EXPECT_FALSE(roomy.report.fell_back_to_host);
  EXPECT_TRUE(tight.report.fell_back_to_host);
  EXPECT_LE(share_that_differs(tight.labels.voxels, roomy.labels.voxels), 1e-3);
}

}  // namespace
}  // namespace tileseg
