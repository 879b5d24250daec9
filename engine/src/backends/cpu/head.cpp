#include "backends/cpu/head.h"

#include <algorithm>

namespace tileseg::cpu {

Head::Head(const Model& model, int64_t features, const Kernels& kernels)
    : kernels_(kernels), classes_(model.output_channels()) {
  const std::vector<int64_t> inputs = padded_indices(features);
  const int64_t padded_classes = block_count(classes_) * kBlock;
  for (const FoldWeights& weights : model.folds()) {
    Fold fold{Buffer<float>(padded_classes * std::ssize(inputs)),
              std::vector<float>(padded_classes)};
    pack_weights(weights.back().weight.data(), {features, 1, 0}, classes_, inputs, 1,
                 fold.weights.data());
    std::ranges::copy(weights.back().bias, fold.bias.begin());
    folds_.push_back(std::move(fold));
  }
}

void Head::add_pass(size_t fold, const Activation& features, const Mirror& mirror, const Tile& tile,
                    const Accumulator& sums, Workspace& workspace) const {
  const Shape& patch = features.shape();
  const Source source = features.source();
  const int64_t padded_classes = block_count(classes_) * kBlock;
  const float share = 1 / static_cast<float>(folds_.size() * tile.mirrors.size());
  auto* ring = sums.ring().mutable_data_ptr<float>();
  const int64_t plane_stride = sums.ring().stride(0);
  const int64_t line_stride = sums.ring().stride(1);
  const ThreadScratch scratch =
      workspace.per_thread(kRows * source.channels + (2 * kRows + 1) * padded_classes);

  parallel_for(patch[0] * patch[1], [&](int64_t line, int thread) {
    float* packed = scratch[thread];
    float* logits = packed + kRows * source.channels;
    const int64_t z = line / patch[1];
    const int64_t y = line % patch[1];
    const int64_t mirrored_line =
        (mirror[0] ? patch[0] - 1 - z : z) * patch[1] + (mirror[1] ? patch[1] - 1 - y : y);
    float* target = ring + sums.slot(tile.origin[0] + z) * plane_stride +
                    (tile.origin[1] + y) * line_stride + tile.origin[2] * classes_;
    const float line_weight = share * tile.weights[0][z] * tile.weights[1][y];
    for (int64_t x = 0; x < patch[2]; x += kRows) {
      const int64_t rows = std::min(kRows, patch[2] - x);
      kernels_.pack_rows(source, mirrored_line * patch[2] + (mirror[2] ? patch[2] - x - rows : x),
                         rows, packed);
      kernels_.multiply({.rows = rows,
                         .depth_blocks = block_count(source.channels),
                         .column_blocks = block_count(classes_),
                         .a = packed,
                         .a_block_stride = kRows * kBlock,
                         .b = folds_[fold].weights.data(),
                         .c = logits,
                         .c_block_stride = kBlock,
                         .c_row_stride = padded_classes});
      std::array<float, kRows> weights{};
      for (int64_t row = 0; row < rows; ++row)
        weights[row] = line_weight * tile.weights[2][x + row];
      kernels_.blend_logits(logits, folds_[fold].bias.data(), rows, classes_, mirror[2],
                            weights.data(), logits + kRows * padded_classes, target + x * classes_);
    }
  });
}

}  // namespace tileseg::cpu
