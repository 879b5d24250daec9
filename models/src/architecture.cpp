#include "architecture.h"

#include <algorithm>

namespace tileseg {
namespace {

constexpr int64_t kMostStages = 16;
constexpr int64_t kMostFeatures = 1 << 16;
constexpr int64_t kMostDepth = 256;
constexpr float kDefaultSlope = 0.01F;

/// From a list with an entry for each stage, or one value for all.
std::vector<Field> per_stage(const Field& field, size_t stages) {
  return field.is_list() ? field.items(stages) : std::vector(stages, field);
}

bool flag_or(const std::optional<Field>& options, const std::string& key, bool fallback) {
  const auto field = options ? options->find(key) : std::nullopt;
  return field ? field->flag() : fallback;
}

/// Whether `field` names this class of PyTorch's, and not a namesake from elsewhere.
bool is_torch_class(const Field& field, const std::string& name) {
  return field.text().starts_with("torch.nn.") && field.class_name() == name;
}

void read_stages(const Configuration& configuration, const Field& kernels, const Field& strides,
                 const Field& encoder_depths, const Field& decoder_depths, Architecture& network) {
  const size_t count = network.stages.size();
  for (size_t i = 0; i < count; ++i) {
    Stage& stage = network.stages[i];
    stage.kernel = configuration.shape_from(per_stage(kernels, count)[i]);
    stage.stride = configuration.shape_from(per_stage(strides, count)[i]);
    stage.encoder_depth = per_stage(encoder_depths, count)[i].integer(1, kMostDepth);
    // The decoder's list runs upwards.
    if (i + 1 < count) {
      stage.decoder_depth =
          per_stage(decoder_depths, count - 1)[count - 2 - i].integer(1, kMostDepth);
    }
  }
}

void use_standard_layers(Architecture& network) {
  network.convolution_bias = true;
  network.norm = NormKind::kInstance;
  network.norm_affine = true;
  network.activation_slope = kDefaultSlope;
}

/// Plans from before nnU-Net 2.3 fix everything but the sizes.
void read_old_format(const Configuration& configuration, Architecture& network) {
  const Field depths = configuration["n_conv_per_stage_encoder"];
  if (depths.items().size() < 2 || depths.items().size() > kMostStages) {
    depths.fail("expected from 2 to " + std::to_string(kMostStages) + " stages");
  }
  network.stages.resize(depths.items().size());
  read_stages(configuration, configuration["conv_kernel_sizes"],
              configuration["pool_op_kernel_sizes"], depths,
              configuration["n_conv_per_stage_decoder"], network);
  int64_t features = configuration["UNet_base_num_features"].integer(1, kMostFeatures);
  for (Stage& stage : network.stages) {
    stage.features =
        std::min(features, configuration["unet_max_num_features"].integer(1, kMostFeatures));
    features *= 2;
  }
  use_standard_layers(network);
}

void read_norm(const Field& arguments, Architecture& network) {
  const auto norm = arguments.find("norm_op");
  if (!norm) return;
  const std::string suffix = std::to_string(network.dimensions) + "d";
  const bool batch =
      is_torch_class(*norm, "BatchNorm" + suffix) || is_torch_class(*norm, "SyncBatchNorm");
  if (!batch && !is_torch_class(*norm, "InstanceNorm" + suffix)) {
    norm->fail("the norm '" + norm->text() + "' is not built in (built in: InstanceNorm" + suffix +
               ", BatchNorm" + suffix + ")");
  }
  const auto options = arguments.find("norm_op_kwargs");
  if (options) options->allow_only({"eps", "affine", "momentum", "track_running_stats"});
  // Without running statistics, a batch of one tile makes batch norm an instance norm.
  network.norm = flag_or(options, "track_running_stats", batch) ? NormKind::kRunningStatistics
                                                                : NormKind::kInstance;
  network.norm_affine = flag_or(options, "affine", batch);
  if (const auto epsilon = options ? options->find("eps") : std::nullopt) {
    if (epsilon->number() < 0 || epsilon->number() > 1)
      epsilon->fail("expected a number from 0 to 1");
    network.norm_epsilon = static_cast<float>(epsilon->number());
  }
}

void read_activation(const Field& arguments, Architecture& network) {
  const auto activation = arguments.find("nonlin");
  if (!activation) return;
  const bool leaky = is_torch_class(*activation, "LeakyReLU");
  if (!leaky && !is_torch_class(*activation, "ReLU")) {
    activation->fail("the activation '" + activation->text() +
                     "' is not built in (built in: LeakyReLU, ReLU)");
  }
  network.activation_slope = leaky ? kDefaultSlope : 0.0F;
  const auto options = arguments.find("nonlin_kwargs");
  if (!options) return;
  options->allow_only({"inplace", leaky ? "negative_slope" : "inplace"});
  if (const auto slope = options->find("negative_slope")) {
    if (slope->number() < 0 || slope->number() > 1)
      slope->fail("only slopes from 0 to 1 are built in");
    network.activation_slope = static_cast<float>(slope->number());
  }
}

void read_residual_options(const Field& arguments, Architecture& network) {
  if (const auto stem = arguments.find("stem_channels")) {
    network.stem_features = stem->integer(1, kMostFeatures);
  }
  const auto block = arguments.find("block");
  if (!block || block->class_name() == "BasicBlockD") return;
  if (block->class_name() != "BottleneckD") {
    block->fail("the block '" + block->text() +
                "' is not built in (built in: BasicBlockD, BottleneckD)");
  }
  network.block = EncoderBlock::kBottleneck;
  const std::vector<Field> widths =
      per_stage(arguments["bottleneck_channels"], network.stages.size());
  for (size_t i = 0; i < widths.size(); ++i) {
    network.stages[i].bottleneck_features = widths[i].integer(1, kMostFeatures);
  }
}

void read_current_format(const Configuration& configuration, const Field& arguments,
                         Architecture& network) {
  const bool plain = network.block == EncoderBlock::kPlain;
  const std::string depths = plain ? "n_conv_per_stage" : "n_blocks_per_stage";
  std::vector<std::string> known{"n_stages",
                                 "features_per_stage",
                                 "conv_op",
                                 "kernel_sizes",
                                 "strides",
                                 depths,
                                 "conv_bias",
                                 "norm_op",
                                 "norm_op_kwargs",
                                 "dropout_op",
                                 "dropout_op_kwargs",
                                 "nonlin",
                                 "nonlin_kwargs",
                                 "deep_supervision",
                                 "n_conv_per_stage_decoder"};
  if (plain) {
    known.emplace_back("nonlin_first");
  } else {
    known.insert(known.end(), {"block", "bottleneck_channels", "stem_channels"});
  }
  arguments.allow_only(known);

  const Field convolution = arguments["conv_op"];
  if (!is_torch_class(convolution, "Conv" + std::to_string(network.dimensions) + "d")) {
    convolution.fail("'" + convolution.text() + "' is not built in for a patch of " +
                     std::to_string(network.dimensions) + " axes");
  }
  network.stages.resize(arguments["n_stages"].integer(2, kMostStages));
  read_stages(configuration, arguments["kernel_sizes"], arguments["strides"], arguments[depths],
              arguments["n_conv_per_stage_decoder"], network);
  const std::vector<Field> features =
      per_stage(arguments["features_per_stage"], network.stages.size());
  for (size_t i = 0; i < features.size(); ++i) {
    network.stages[i].features = features[i].integer(1, kMostFeatures);
  }
  network.convolution_bias = flag_or(arguments, "conv_bias", false);
  network.activation_first = flag_or(arguments, "nonlin_first", false);
  if (const auto dropout = arguments.find("dropout_op")) {
    if (!dropout->text().starts_with("torch.nn.") ||
        dropout->text().find("Dropout") == std::string::npos) {
      dropout->fail("the dropout '" + dropout->text() + "' is not built in");
    }
    network.has_dropout = true;
  }
  read_norm(arguments, network);
  read_activation(arguments, network);
  if (!plain) read_residual_options(arguments, network);
}

/// nnU-Net builds this network from its name alone, whatever arguments the plans hold.
void use_resenc_l(Architecture& network) {
  constexpr std::array kFeatures{32, 64, 128, 256, 320, 320};
  constexpr std::array kBlocks{1, 3, 4, 6, 6, 6};
  for (size_t i = 0; i < kFeatures.size(); ++i) {
    network.stages.push_back({.features = kFeatures.at(i),
                              .kernel = {3, 3, 3},
                              .stride = i == 0 ? Shape{1, 1, 1} : Shape{2, 2, 2},
                              .encoder_depth = kBlocks.at(i),
                              .decoder_depth = i + 1 < kFeatures.size() ? 1 : 0});
  }
  use_standard_layers(network);
}

}  // namespace

Field network_class(const Configuration& configuration) {
  const auto architecture = configuration.find("architecture");
  return architecture ? (*architecture)["network_class_name"] : configuration["UNet_class_name"];
}

Architecture parse_architecture(const Configuration& configuration) {
  const Field name = network_class(configuration);
  const bool is_resenc_l = name.text() == "ResEncL";
  if (!is_resenc_l && name.class_name() != "PlainConvUNet" &&
      name.class_name() != "ResidualEncoderUNet") {
    name.fail("the network '" + name.text() +
              "' is not built in (built in: PlainConvUNet, ResidualEncoderUNet, ResEncL)");
  }
  Architecture network;
  network.dimensions = configuration.dimensions();
  network.patch = configuration.patch();
  network.block =
      name.class_name() == "PlainConvUNet" ? EncoderBlock::kPlain : EncoderBlock::kResidual;
  if (is_resenc_l) {
    if (network.dimensions != 3) name.fail("the network 'ResEncL' needs a patch of 3 axes");
    use_resenc_l(network);
  } else if (const auto architecture = configuration.find("architecture")) {
    read_current_format(configuration, (*architecture)["arch_kwargs"], network);
  } else {
    read_old_format(configuration, network);
  }
  if (network.stem_features == 0) network.stem_features = network.stages.front().features;
  return network;
}

}  // namespace tileseg
