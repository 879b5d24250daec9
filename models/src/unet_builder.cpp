// The names are those of the modules in the dynamic_network_architectures package.
#include "unet_builder.h"

namespace tileseg {
namespace {

constexpr Shape kOne{1, 1, 1};

struct Value {
  ValueId id = 0;
  int64_t channels = 0;
};

/// A convolution, a norm and perhaps an activation.
struct Unit {
  int64_t features = 0;
  Shape kernel = kOne;
  Shape stride = kOne;
  bool activation = true;
  bool dropout = true;
  bool bias = true;
};

class UnetBuilder {
 public:
  explicit UnetBuilder(const Architecture& architecture) : net_(architecture) {}

  Blueprint build(int64_t input_channels, int64_t output_channels) {
    result_.network.input_channels = input_channels;
    result_.network.patch = net_.patch;
    const std::vector<Value> skips = encoder({0, input_channels});
    Value value = skips.back();
    for (size_t step = 0; step + 1 < skips.size(); ++step) {
      const size_t level = skips.size() - 2 - step;
      const Stage& stage = net_.stages[level];
      const std::string index = std::to_string(step);
      const Value up = upsample("decoder.transpconvs." + index, value, stage.features,
                                net_.stages[level + 1].stride);
      value =
          add({.kind = LayerKind::kConcat, .inputs = {up.id, skips[level].id}}, 2 * stage.features);
      value = stack("decoder.stages." + index, value, stage.decoder_depth,
                    {stage.features, stage.kernel});

      const std::string head = "decoder.seg_layers." + index;
      if (level == 0) {
        convolution({head}, value, {.features = output_channels}, true);
      } else {
        result_.modules.push_back(
            {{head},
             convolution_tensors(output_channels, value.channels, kOne, output_channels),
             {}});
      }
    }
    return result_;
  }

 private:
  using Tensors = decltype(WeightModule::tensors);

  Value add(Layer layer, int64_t channels) {
    result_.network.layers.push_back(std::move(layer));
    return {static_cast<ValueId>(result_.network.layers.size()), channels};
  }

  /// Gives the newest layer its weights. The decoder holds the encoder, so it repeats its names.
  void own(std::vector<std::string> names, Tensors tensors) {
    for (size_t i = 0, count = names.size(); i < count; ++i) {
      if (names[i].starts_with("encoder.")) names.push_back("decoder." + names[i]);
    }
    result_.modules.push_back(
        {std::move(names), std::move(tensors), result_.network.layers.size() - 1});
  }

  Tensors convolution_tensors(int64_t first, int64_t second, const Shape& kernel,
                              int64_t biases) const {
    std::vector<int64_t> shape{first, second};
    for (size_t axis = 3 - net_.dimensions; axis < 3; ++axis) shape.push_back(kernel[axis]);
    Tensors tensors{{"weight", shape}};
    if (biases > 0) tensors.push_back({"bias", {biases}});
    return tensors;
  }

  Value convolution(std::vector<std::string> names, Value input, const Unit& unit, bool bias) {
    const Value output =
        add({LayerKind::kConvolution, {input.id}, unit.features, unit.kernel, unit.stride},
            unit.features);
    own(std::move(names),
        convolution_tensors(unit.features, input.channels, unit.kernel, bias ? unit.features : 0));
    return output;
  }

  Value upsample(const std::string& name, Value input, int64_t features, const Shape& stride) {
    const Value output =
        add({LayerKind::kTransposedConvolution, {input.id}, features, stride, stride}, features);
    own({name}, convolution_tensors(input.channels, features, stride,
                                    net_.convolution_bias ? features : 0));
    return output;
  }

  Value norm(std::vector<std::string> names, Value input) {
    if (net_.norm == NormKind::kNone) return input;
    const bool running = net_.norm == NormKind::kRunningStatistics;
    const Value output = add({.kind = running ? LayerKind::kScaleShift : LayerKind::kInstanceNorm,
                              .inputs = {input.id},
                              .epsilon = net_.norm_epsilon},
                             input.channels);
    const std::vector shape{input.channels};
    Tensors tensors;
    if (net_.norm_affine) tensors = {{"weight", shape}, {"bias", shape}};
    if (running) tensors.insert(tensors.end(), {{"running_mean", shape}, {"running_var", shape}});
    own(std::move(names), tensors);
    return output;
  }

  Value activate(Value input) {
    if (!net_.activation_slope) return input;
    return add(
        {.kind = LayerKind::kLeakyRelu, .inputs = {input.id}, .slope = *net_.activation_slope},
        input.channels);
  }

  Value unit(const std::string& name, Value input, const Unit& unit) {
    Value value = convolution({name + ".conv", name + ".all_modules.0"}, input, unit,
                              unit.bias && net_.convolution_bias);
    const bool early = unit.activation && net_.activation_first && net_.activation_slope;
    if (early) value = activate(value);
    const int position = 1 + (unit.dropout && net_.has_dropout ? 1 : 0) + (early ? 1 : 0);
    value = norm({name + ".norm", name + ".all_modules." + std::to_string(position)}, value);
    return unit.activation && !early ? activate(value) : value;
  }

  /// Only the first unit has the stride.
  Value stack(const std::string& name, Value value, int64_t depth, Unit each) {
    for (int64_t i = 0; i < depth; ++i) {
      value = unit(name + ".convs." + std::to_string(i), value, each);
      each.stride = kOne;
    }
    return value;
  }

  Value residual_block(const std::string& name, Value input, const Stage& stage,
                       const Shape& stride) {
    Value main;
    Unit last{.features = stage.features, .activation = false, .dropout = false};
    if (net_.block == EncoderBlock::kBottleneck) {
      main =
          unit(name + ".conv1", input, {.features = stage.bottleneck_features, .dropout = false});
      main = unit(name + ".conv2", main, {stage.bottleneck_features, stage.kernel, stride});
      main = unit(name + ".conv3", main, last);
    } else {
      last.kernel = stage.kernel;
      main = unit(name + ".conv1", input, {stage.features, stage.kernel, stride});
      main = unit(name + ".conv2", main, last);
    }
    Value skip = input;
    if (stride != kOne) {
      skip = add({.kind = LayerKind::kAveragePool, .inputs = {skip.id}, .stride = stride},
                 skip.channels);
    }
    if (skip.channels != stage.features) {
      skip =
          unit(name + (stride != kOne ? ".skip.1" : ".skip.0"), skip,
               {.features = stage.features, .activation = false, .dropout = false, .bias = false});
    }
    return activate(add({.kind = LayerKind::kAdd, .inputs = {main.id, skip.id}}, stage.features));
  }

  /// The output of each stage.
  std::vector<Value> encoder(Value value) {
    const bool plain = net_.block == EncoderBlock::kPlain;
    if (!plain)
      value = stack("encoder.stem", value, 1, {net_.stem_features, net_.stages[0].kernel});
    std::vector<Value> skips;
    for (const Stage& stage : net_.stages) {
      const std::string name = "encoder.stages." + std::to_string(skips.size());
      if (plain) {
        value = stack(name + ".0", value, stage.encoder_depth,
                      {stage.features, stage.kernel, stage.stride});
      } else {
        for (int64_t i = 0; i < stage.encoder_depth; ++i) {
          value = residual_block(name + ".blocks." + std::to_string(i), value, stage,
                                 i == 0 ? stage.stride : kOne);
        }
      }
      skips.push_back(value);
    }
    return skips;
  }

  const Architecture& net_;
  Blueprint result_;
};

}  // namespace

Blueprint build_unet(const Architecture& architecture, int64_t input_channels,
                     int64_t output_channels) {
  return UnetBuilder(architecture).build(input_channels, output_channels);
}

}  // namespace tileseg
