// The head, un-mirroring, the blend weight and the sum over tiles, in one pass.
#pragma once

#include "backends/cpu/convolution.h"
#include "window/executor.h"

namespace tileseg::cpu {

class Head {
 public:
  Head(const Model& model, int64_t features, const Kernels& kernels);

  /// Adds one pass's share of the tile's mean to `sums`. `features` are mirrored by `mirror`.
  void add_pass(size_t fold, const Activation& features, const Mirror& mirror, const Tile& tile,
                const Accumulator& sums, Workspace& workspace) const;

 private:
  struct Fold {
    Buffer<float> weights;
    std::vector<float> bias;  ///< Padded to whole blocks.
  };

  const Kernels& kernels_;
  int64_t classes_;
  std::vector<Fold> folds_;
};

}  // namespace tileseg::cpu
