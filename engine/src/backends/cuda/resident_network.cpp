#include "backends/cuda/resident_network.h"

#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>

#include "support/tensors.h"

namespace tileseg::cuda {

/// Turns the schedule's steps into one fold's operations, and uploads what they need.
class ResidentNetwork::Binder {
 public:
  Binder(const ResidentNetwork& resident, const Network& network, const FoldWeights& weights,
         const Queue& queue)
      : schedule_(resident.schedule_),
        arena_(resident.arena_),
        layers_(network.layers),
        shapes_(infer_shapes(network)),
        weights_(weights),
        queue_(queue) {}

  Fold bind() && {
    for (const Step& step : schedule_.steps) add(step);
    fold_.head = head();
    return std::move(fold_);
  }

 private:
  void* address(size_t buffer, int64_t element = 0) const {
    return arena_[first_element(buffer) + element].data_ptr();
  }
  int64_t first_element(size_t buffer) const {
    return schedule_.plan.slots[buffer].offset / arena_.element_size();
  }

  const float* upload(const at::Tensor& values) {
    return fold_.parameters.emplace_back(values.to(queue_.device())).const_data_ptr<float>();
  }

  /// A scale for each padded channel and then a shift: those of the layers, one after the other.
  const float* upload_affine(std::span<const size_t> indices) {
    const int64_t channels = shapes_[indices.front() + 1].channels;
    const at::Tensor table = at::zeros({2, padded(channels)}, at::kFloat);
    const at::Tensor used = table.narrow(1, 0, channels);
    used[0].fill_(1);
    for (const size_t index : indices) {
      const auto& [weight, bias] = weights_[index];
      const LayerKind kind = layers_[index].kind;
      const bool scales = kind == LayerKind::kScaleShift || kind == LayerKind::kInstanceNorm;
      if (scales && !weight.empty()) used.mul_(borrow_tensor(weight.data(), {channels}));
      if (!bias.empty()) used[1].add_(borrow_tensor(bias.data(), {channels}));
    }
    return upload(table);
  }

  Operand operand(const Term& term, int64_t padded_channels) {
    Operand result{.data = address(term.buffer),
                   .channels = static_cast<int>(padded_channels),
                   .slope = term.slope};
    if (term.measured_affine != kNoBuffer) {
      result.affine = static_cast<const float*>(address(term.measured_affine));
      result.affine_stride = 2 * result.channels;
    } else if (!term.affine_layers.empty()) {
      result.affine = upload_affine(term.affine_layers);
    }
    return result;
  }

  Output output(const Step& step) const {
    Output result{schedule_.samples, index3(step.shape.shape),
                  static_cast<int>(step.shape.channels), step.slope};
    if (step.output != kNoBuffer) result.dense = address(step.output);
    if (step.joint) {
      result.joined = address(step.joint->buffer, step.joint->first_channel);
      result.joined_channels = static_cast<int>(step.joint->channels);
    }
    return result;
  }

  /// The channels of a value without padding: one number, or two for a concat.
  std::vector<int64_t> parts_of(ValueId value) const {
    if (value == 0 || layers_[value - 1].kind != LayerKind::kConcat)
      return {shapes_[value].channels};
    const std::vector<ValueId>& inputs = layers_[value - 1].inputs;
    return {shapes_[inputs[0]].channels, shapes_[inputs[1]].channels};
  }

  /// (output, z, y, x, input) on the host, padded. A transposed convolution becomes a pointwise
  /// one whose outputs are (tap, output).
  at::Tensor padded_weight(size_t index) const {
    const Layer& layer = layers_[index];
    const int64_t inputs = shapes_[layer.inputs[0]].channels;
    const int64_t outputs = layer.output_channels;
    const auto [depth, height, width] = layer.kernel;
    const float* values = weights_[index].weight.data();
    if (layer.kind == LayerKind::kTransposedConvolution) {
      const int64_t taps = voxel_count(layer.kernel);
      const at::Tensor weight =
          at::zeros({taps, padded(outputs), padded(inputs)}, queue_.precision());
      weight.narrow(1, 0, outputs)
          .narrow(2, 0, inputs)
          .copy_(borrow_tensor(values, {inputs, outputs, taps}).permute({2, 1, 0}));
      return weight.view({-1, 1, 1, 1, padded(inputs)});
    }
    const std::vector<int64_t> parts = parts_of(layer.inputs[0]);
    const int64_t second_start = padded(parts.front());
    const at::Tensor source =
        borrow_tensor(values, {outputs, inputs, depth, height, width}).permute({0, 2, 3, 4, 1});
    const at::Tensor weight = at::zeros(
        {padded(outputs), depth, height, width, second_start + padded(inputs - parts.front())},
        queue_.precision());
    for (size_t i = 0; i < parts.size(); ++i) {
      weight.narrow(0, 0, outputs)
          .narrow(4, i == 0 ? 0 : second_start, parts[i])
          .copy_(source.narrow(4, i == 0 ? 0 : parts.front(), parts[i]));
    }
    return weight;
  }

  /// (sample, z, y, x, channel).
  at::Tensor tensor(size_t buffer, const Shape& shape, int64_t channels) const {
    return arena_
        .narrow(0, first_element(buffer), schedule_.samples * voxel_count(shape) * channels)
        .view({schedule_.samples, shape[0], shape[1], shape[2], channels});
  }

  Convolution convolution(const Step& step) const {
    const Layer& layer = layers_[step.layer];
    const bool transposed = layer.kind == LayerKind::kTransposedConvolution;
    const Shape& input_shape = shapes_[layer.inputs[0]].shape;
    const Shape stride = transposed ? Shape{1, 1, 1} : layer.stride;
    const at::Tensor weight = padded_weight(step.layer).to(queue_.device());
    // What works plane by plane is a 2D convolution over more samples, which cuDNN does better.
    const bool flat = weight.size(1) == 1 && stride[0] == 1;
    const auto channels_second = [flat](const at::Tensor& stored) {
      return flat ? stored.flatten(0, 1).permute({0, 3, 1, 2}) : stored.permute({0, 4, 1, 2, 3});
    };
    Convolution result{
        .input = channels_second(tensor(step.terms[0].buffer, input_shape, weight.size(4))),
        .weight = channels_second(weight),
        .output = channels_second(
            tensor(step.output, transposed ? input_shape : step.shape.shape, weight.size(0)))};
    for (int axis = flat ? 1 : 0; axis < 3; ++axis) {
      result.stride.push_back(stride[axis]);
      result.padding.push_back((weight.size(axis + 1) - 1) / 2);
    }
    return result;
  }

  void add_norm(const Step& step) {
    const Statistics statistics{
        address(step.terms[0].buffer), schedule_.samples, index3(step.shape.shape).voxels(),
        static_cast<int>(step.shape.channels), static_cast<float*>(address(step.scratch))};
    fold_.operations.emplace_back(Measure{statistics});
    fold_.operations.emplace_back(Normalize{statistics, upload_affine(std::array{step.layer}),
                                            layers_[step.layer].epsilon,
                                            static_cast<float*>(address(step.output))});
  }

  void add(const Step& step) {
    const Layer& layer = layers_[step.layer];
    const auto term = [&](size_t i) {
      return i < step.terms.size() ? operand(step.terms[i], step.shape.channels) : Operand();
    };
    switch (step.kind) {
      case Step::Kind::kConvolve:
        fold_.operations.emplace_back(convolution(step));
        break;
      case Step::Kind::kNormalize:
        add_norm(step);
        break;
      case Step::Kind::kCombine:
        fold_.operations.emplace_back(Combine{term(0), term(1), output(step)});
        break;
      case Step::Kind::kPool:
        fold_.operations.emplace_back(Pool{term(0), index3(shapes_[layer.inputs[0]].shape),
                                           index3(layer.stride), output(step)});
        break;
      case Step::Kind::kSpread:
        fold_.operations.emplace_back(Spread{term(0), index3(layer.stride), output(step)});
        break;
    }
  }

  Head head() {
    const ValueShape& features = shapes_[layers_.back().inputs[0]];
    const int64_t classes = layers_.back().output_channels;
    const auto& [weight, bias] = weights_.back();
    const at::Tensor parameters = at::zeros({padded(features.channels) + 1, classes}, at::kFloat);
    parameters.narrow(0, 0, features.channels)
        .copy_(borrow_tensor(weight.data(), {classes, features.channels}).t());
    if (!bias.empty()) parameters[-1].copy_(borrow_tensor(bias.data(), {classes}));
    return {.features = operand(schedule_.features, padded(features.channels)),
            .patch = index3(features.shape),
            .parameters = upload(parameters),
            .classes = static_cast<int>(classes)};
  }

  const Schedule& schedule_;
  const at::Tensor& arena_;
  const std::vector<Layer>& layers_;
  std::vector<ValueShape> shapes_;
  const FoldWeights& weights_;
  const Queue& queue_;
  Fold fold_;
};

ResidentNetwork::ResidentNetwork(const Model& model, Schedule schedule, Queue& queue)
    : schedule_(std::move(schedule)) {
  // All of this outlives every run.
  const c10::InferenceMode ordinary_tensors(false);
  const Network& network = model.network();
  const auto element_bytes = static_cast<int64_t>(at::elementSize(queue.precision()));
  arena_ = allocate_tensor({schedule_.plan.arena_size / element_bytes}, queue.precision(),
                           queue.device())
               .zero_();
  input_ = {
      .samples = schedule_.samples,
      .shape = index3(network.patch),
      .channels = static_cast<int>(padded(network.input_channels)),
      .dense = arena_[schedule_.plan.slots[schedule_.input].offset / element_bytes].data_ptr()};
  folds_.reserve(model.folds().size());  // the recorded work refers to them
  for (const FoldWeights& weights : model.folds()) {
    Fold& fold = folds_.emplace_back(Binder(*this, network, weights, queue).bind());
    if (fold.operations.empty()) {
      fold.replay = [] {};
      continue;
    }
    fold.replay = queue.record([&fold, &queue] {
      for (const Operation& operation : fold.operations) {
        if (const auto* kernel = std::get_if<Kernel>(&operation)) {
          queue.launch(*kernel);
        } else {
          queue.convolve(std::get<Convolution>(operation));
        }
      }
    });
  }
}

}  // namespace tileseg::cuda
