// What can be asked of the CUDA build's own cuDNN without a GPU.
#include <dlfcn.h>

#include <regex>
#include <set>

#include "cudnn/deviceless.h"
#include "diagnosis/synthetic_model.h"
#include "support/checks.h"
#include "support/files.h"
#include "tileseg/dataset.h"
#include "unet_builder.h"

namespace tileseg {
namespace {

/// cuDNN loads most of itself by name at its first convolution, so linking proves nothing.
TEST(Cudnn, EveryLibraryThatItNamesLoads) {
  const fs::path folder = fs::path(cudnn_library()).parent_path();
  std::set<std::string> names;
  for (const char* loader : {"libcudnn.so.9", "libcudnn_graph.so.9"}) {
    const std::string bytes = read_file(folder / loader);
    const std::regex pattern(R"(libcudnn_\w+\.so)");
    for (std::sregex_iterator name(bytes.begin(), bytes.end(), pattern), end; name != end; ++name)
      names.insert(name->str() + ".9");
  }
  EXPECT_THAT(names, testing::IsSupersetOf({"libcudnn_engines_precompiled.so.9",
                                            "libcudnn_heuristic.so.9", "libcudnn_ops.so.9"}));
  for (const std::string& name : names)
    EXPECT_NE(dlopen((folder / name).c_str(), RTLD_NOW), nullptr) << dlerror();
}

void add_networks(const fs::path& file, std::map<std::string, Network>& networks) {
  const Field plans = Field::parse(read_json_text(file), file);
  // Labels matter only as a cascade's inputs, so plans may come without their dataset.
  const fs::path dataset_file = file.parent_path() / "dataset.json";
  const Dataset dataset = fs::exists(dataset_file) ? read_dataset_json(dataset_file).dataset
                                                   : Dataset{.foreground_labels = {1, 2}};
  for (const std::string& name : plans["configurations"].keys()) {
    const Configuration configuration(plans, name);
    Architecture architecture;
    try {
      architecture = parse_architecture(configuration);
    } catch (const ModelError& error) {
      std::cout << "Not built in: " << error.what() << '\n';
      continue;
    }
    const int64_t inputs =
        std::ssize(configuration["normalization_schemes"].items()) +
        (configuration.find("previous_stage") ? std::ssize(dataset.foreground_labels) : 0);
    networks[file.string() + ", " + name] =
        build_unet(architecture, inputs, dataset.output_channels()).network;
  }
}

/// The standard network, the demo's, and those of every folder within TILESEG_PLANS.
std::map<std::string, Network> all_networks() {
  std::map<std::string, Network> networks{{"standard", make_network(SyntheticUnet::standard(25))}};
  add_networks(fs::path(TILESEG_SOURCE_DIR) / "models/demo/model/plans.json", networks);
  if (const char* more = std::getenv("TILESEG_PLANS")) {
    for (const fs::path& folder : fs::directory_iterator(more)) {
      if (fs::is_directory(folder)) add_networks(folder / "plans.json", networks);
    }
  }
  return networks;
}

/// A pass in which a convolution occurs.
struct Occurrence {
  std::string network;
  int64_t arena_bytes = 0;
};

/// Each distinct convolution, with the largest pass that has it, for every size of batch that the
/// GPU's memory allows.
std::map<cuda::ConvolutionSizes, Occurrence> convolutions(const DescribedGpu& gpu, bool half) {
  static const std::map<std::string, Network> networks = all_networks();
  const int64_t element_bytes = half ? 2 : 4;
  std::map<cuda::ConvolutionSizes, Occurrence> found;
  for (const auto& [name, network] : networks) {
    const int most =
        cuda::make_batched_schedule(network, 8, gpu.memory_bytes, element_bytes).samples;
    for (int samples = 1; samples <= most; samples *= 2) {
      const cuda::Schedule schedule = cuda::make_schedule(network, samples, element_bytes);
      for (const cuda::Step& step : schedule.steps) {
        if (step.kind == cuda::Step::Kind::kConvolve &&
            found[step.convolution].arena_bytes < schedule.plan.arena_size)
          found[step.convolution] = {name, schedule.plan.arena_size};
      }
    }
  }
  return found;
}

class Deviceless : public testing::TestWithParam<DescribedGpu> {};

TEST_P(Deviceless, EveryConvolutionHasADeterministicPlan) {
  for (const bool half : {true, false}) {
    const auto all = convolutions(GetParam(), half);
    ASSERT_GT(all.size(), 20U);
    int64_t largest_workspace = 0;
    for (const auto& [sizes, pass] : all) {
      SCOPED_TRACE(pass.network + ": " + testing::PrintToString(sizes.input) + " by " +
                   testing::PrintToString(sizes.weight) + (half ? " in fp16" : " in fp32"));
      const std::optional<ConvolutionPlan> plan = plan_convolution(sizes, half, GetParam());
      EXPECT_TRUE(plan.has_value());
      if (!plan) continue;
      // A pointwise convolution is bound by memory, so cuDNN may rightly do without them.
      const bool pointwise = std::ranges::max(std::span(sizes.weight).subspan(2)) == 1;
      EXPECT_TRUE(plan->uses_tensor_cores == half || pointwise);
      // A recorded pass keeps its workspace beside the arena.
      EXPECT_LE(pass.arena_bytes + plan->workspace_bytes, GetParam().memory_bytes);
      largest_workspace = std::max(largest_workspace, plan->workspace_bytes);
    }
    std::cout << GetParam().name << (half ? ", fp16: " : ", fp32: ") << all.size()
              << " convolutions, with at most " << largest_workspace / 1'000'000
              << " MB of workspace\n";
  }
}

TEST_P(Deviceless, AConvolutionWhoseSizesDoNotFitIsRefused) {
  const cuda::ConvolutionSizes wrong{{1, 8, 16, 16}, {8, 8, 3, 3}, {1, 8, 9, 16}, {1, 1}, {1, 1}};
  EXPECT_THROW(plan_convolution(wrong, true, GetParam()), std::runtime_error);
}

INSTANTIATE_TEST_SUITE_P(Gpus, Deviceless,
                         testing::Values(DescribedGpu{"T4", 75, 40, 1024, 16, 64 << 10, 4 << 20,
                                                      1590, 5001, 15'000'000'000},
                                         DescribedGpu{"A100", 80, 108, 2048, 32, 163 << 10,
                                                      40 << 20, 1410, 1215, 40'000'000'000},
                                         DescribedGpu{"H100", 90, 132, 2048, 32, 227 << 10,
                                                      50 << 20, 1980, 2619, 80'000'000'000}),
                         [](const auto& gpu) { return gpu.param.name; });

}  // namespace
}  // namespace tileseg
