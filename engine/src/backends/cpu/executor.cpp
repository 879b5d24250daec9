#include <sys/mman.h>

#include <algorithm>

#include "backends/buffer_plan.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/head.h"

namespace tileseg::cpu {
namespace {

/// Whether the input goes, unpadded, to a stem. From five channels on, Winograd is cheaper.
bool has_stem(const Network& network) {
  const auto readers = std::ranges::count_if(
      network.layers, [](const Layer& layer) { return std::ranges::count(layer.inputs, 0) > 0; });
  return network.input_channels <= 4 && readers == 1 && network.layers.size() > 1 &&
         network.layers.front().kind == LayerKind::kConvolution &&
         network.layers.front().stride[2] == 1;
}

/// A network has one for each layer but the head.
using Convolutions = std::vector<std::unique_ptr<Convolution>>;

class TunedExecutor final : public TileExecutor {
 public:
  TunedExecutor(const Model& model, const Kernels& kernels, Sums sums)
      : model_(model),
        kernels_(kernels),
        values_(infer_shapes(model.network())),
        has_stem_(has_stem(model.network())),
        plan_(plan_buffers(model.network(),
                           [&](ValueId value) {
                             const int64_t size =
                                 stored_channels(value) * voxel_count(values_[value].shape);
                             return block_count(size) * kBlock;
                           })),
        lead_planes_(layers().size()),
        head_(model, values_[layers().back().inputs[0]].channels, kernels, sums) {
    overlap_largest_tensors();
    arena_ = Buffer<float>(plan_.arena_size);
    for (const BufferPlan::Slot& slot : plan_.slots) {
      activations_.emplace_back(kernels, values_[slot.value].shape, stored_channels(slot.value),
                                arena_.data() + slot.offset);
    }
    for (const auto& convolution : make_convolutions({})) {
      if (!convolution) continue;
      weight_floats_ += convolution->fold_floats() * std::ssize(model.folds());
      shared_floats_ = std::max(shared_floats_, convolution->shared_floats());
      thread_floats_ = std::max(thread_floats_, convolution->thread_floats());
    }
  }

  std::string name() const override {
    return "tuned (" + to_string(kernels_.instruction_set) + ")";
  }
  Place place() const override { return {}; }

  int64_t tile_bytes() const override {
    // The stack, and the few lines that the stem, the head and pointwise layers work on.
    constexpr int64_t kThreadOverhead = 50'000;
    const int64_t moments = arena_.size() / 32;
    return (arena_.size() + moments + weight_floats_ + shared_floats_ +
            thread_count() * (thread_floats_ + kThreadOverhead)) *
           int64_t{sizeof(float)};
  }

  void add_tile(const Tile& tile, const Accumulator& sums) override {
    if (convolutions_.empty()) convolutions_ = make_convolutions(model_.folds());
    for (const auto& [fold, mirror] : tile.passes) {
      tile.before_pass();
      load_input(tile.input, mirror);
      for (size_t i = 0; i + 1 < layers().size(); ++i) run_layer(fold, i);
      head_.add_pass(fold, activation(layers().back().inputs[0]), mirror, tile, sums, workspace_);
    }
  }

  void release_working_memory() override {
    workspace_ = {};
    convolutions_.clear();
    // The layers point into the arena, so it keeps its addresses. A small one shares its pages.
    constexpr size_t kHugePage = size_t{2} << 20U;
    const size_t whole_pages = arena_.size() * sizeof(float) / kHugePage * kHugePage;
    if (whole_pages > 0) madvise(arena_.data(), whole_pages, MADV_DONTNEED);
  }

  int64_t summed_features() const override { return head_.summed_features(); }

  void apply_head(const Array& features, const Array& logits) override {
    head_.apply(features, logits, workspace_);
  }

 private:
  const std::vector<Layer>& layers() const { return model_.network().layers; }
  Activation& activation(size_t value) { return activations_[plan_.slots_of_value[value].front()]; }

  int64_t stored_channels(ValueId value) const {
    const int64_t channels = values_[value].channels;
    return value == 0 && has_stem_ ? channels : block_count(channels) * kBlock;
  }

  /// The spec has no weights yet.
  ConvolutionSpec spec_of(size_t index) const {
    const Layer& layer = layers()[index];
    ConvolutionSpec spec{layer,
                         values_[layer.inputs[0]].shape,
                         values_[index + 1].shape,
                         {},
                         {},
                         lead_planes_[index]};
    for (const size_t slot : plan_.slots_of_value[layer.inputs[0]]) {
      spec.input_channels.push_back(values_[plan_.slots[slot].value].channels);
    }
    return spec;
  }

  /// The arena's size is set by the layers during which three of the largest tensors exist, such as
  /// the two halves of a concat and the output. There, the output overwrites an input.
  void overlap_largest_tensors() {
    const int64_t largest = std::ranges::max(plan_.slots, {}, &BufferPlan::Slot::size).size;
    std::vector<SlotOverlap> overlaps;
    for (size_t i = 0; i + 1 < layers().size(); ++i) {
      const auto is_large_and_live = [&](const BufferPlan::Slot& slot) {
        return slot.size == largest && slot.first_layer <= i && i <= slot.last_layer;
      };
      if (!suits_winograd(layers()[i]) || std::ranges::count_if(plan_.slots, is_large_and_live) < 3)
        continue;
      const std::vector<size_t>& inputs = plan_.slots_of_value[layers()[i].inputs[0]];
      const size_t output = plan_.slots_of_value[i + 1].front();
      // Of a concat, the half that was made last has taken up its memory for the shortest time.
      const size_t input = std::ranges::max(inputs);
      const int64_t planes = winograd_lead_planes(spec_of(i));
      if (planes == 0 || plan_.slots[input].last_layer != i || plan_.slots[input].size != largest ||
          plan_.slots[output].size != largest || input == 0 ||
          std::ranges::count(overlaps, input, &SlotOverlap::output_slot) > 0) {
        continue;
      }
      lead_planes_[i] = planes;
      overlaps.push_back({input, output, planes * largest / values_[i + 1].shape[0]});
    }
    overlap_slots(plan_, overlaps);
  }

  /// Without any folds, the convolutions serve only to tell their sizes.
  Convolutions make_convolutions(std::span<const FoldWeights> folds) const {
    Convolutions all;
    for (size_t i = 0; i + 1 < layers().size(); ++i) all.push_back(make_convolution(i, folds));
    return all;
  }

  /// Null for a layer of another kind.
  std::unique_ptr<Convolution> make_convolution(size_t index,
                                                std::span<const FoldWeights> folds) const {
    const Layer& layer = layers()[index];
    const bool transposed = layer.kind == LayerKind::kTransposedConvolution;
    if (layer.kind != LayerKind::kConvolution && !transposed) return nullptr;
    ConvolutionSpec spec = spec_of(index);
    for (const FoldWeights& fold : folds) spec.fold_weights.push_back(fold[index].weight.data());

    if (index == 0 && has_stem_) return make_stem(spec, kernels_);
    if (suits_winograd(layer)) return make_winograd(spec, kernels_);
    const bool single_tap = voxel_count(layer.kernel) == 1 && voxel_count(layer.stride) == 1;
    if (transposed || (single_tap && spec.input_channels.size() == 1)) {
      return make_pointwise(spec, kernels_);
    }
    return suits_strided_winograd(spec) ? make_strided_winograd(spec, kernels_) : make_onednn(spec);
  }

  /// From (channel, z, y, x) to mirrored and channels-last.
  void load_input(const float* input, const Mirror& mirror) {
    Activation& target = activation(0);
    target.reset();
    const Shape& patch = target.shape();
    const int64_t stored = target.channels();
    parallel_for(patch[0] * patch[1], [&](int64_t line, int) {
      const int64_t z = mirror[0] ? patch[0] - 1 - line / patch[1] : line / patch[1];
      const int64_t y = mirror[1] ? patch[1] - 1 - line % patch[1] : line % patch[1];
      const int64_t width = patch[2];
      float* to = target.data() + line * width * stored;
      std::fill_n(to, width * stored, 0.0F);
      for (int64_t channel = 0; channel < values_[0].channels; ++channel) {
        const float* from = input + ((channel * patch[0] + z) * patch[1] + y) * width;
        for (int64_t x = 0; x < width; ++x) {
          to[x * stored + channel] = from[mirror[2] ? width - 1 - x : x];
        }
      }
    });
  }

  void run_layer(size_t fold, size_t index) {
    const Layer& layer = layers()[index];
    const LayerWeights& weights = model_.folds()[fold][index];
    Activation& output = activation(index + 1);
    switch (layer.kind) {
      case LayerKind::kConvolution:
      case LayerKind::kTransposedConvolution: {
        const std::vector<size_t>& slots = plan_.slots_of_value[layer.inputs[0]];
        const std::array inputs{&activations_[slots.front()], &activations_[slots.back()]};
        output.reset(weights.bias);
        convolutions_[index]->run(fold, std::span(inputs).first(slots.size()), output, workspace_);
        break;
      }
      case LayerKind::kInstanceNorm:
        output.instance_norm(weights, layer.epsilon);
        break;
      case LayerKind::kScaleShift:
        output.scale_shift(weights);
        break;
      case LayerKind::kLeakyRelu:
        output.leaky_relu(layer.slope);
        break;
      case LayerKind::kAveragePool:
        output.assign_average(activation(layer.inputs[0]), layer.stride);
        break;
      case LayerKind::kAdd:
        output.assign_sum(activation(layer.inputs[0]), activation(layer.inputs[1]));
        break;
      case LayerKind::kConcat:
        break;
    }
  }

  Model model_;
  const Kernels& kernels_;
  std::vector<ValueShape> values_;
  bool has_stem_;
  BufferPlan plan_;
  std::vector<int64_t> lead_planes_;  ///< Each layer's ConvolutionSpec::lead_planes.
  Buffer<float> arena_;
  Head head_;
  std::vector<Activation> activations_;  ///< One for each slot of the plan.
  /// Packed weights take up to twice the model's own size. They are made at the first tile and
  /// count as working memory, so models that take turns do not all hold them.
  Convolutions convolutions_;
  int64_t weight_floats_ = 0;
  int64_t shared_floats_ = 0;
  int64_t thread_floats_ = 0;
  Workspace workspace_;
};

}  // namespace

std::unique_ptr<TileExecutor> make_executor(const Model& model, InstructionSet instruction_set,
                                            Sums sums) {
  return std::make_unique<TunedExecutor>(model, kernels_for(instruction_set), sums);
}

}  // namespace tileseg::cpu
