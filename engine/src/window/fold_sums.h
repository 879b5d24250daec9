// The sums of one run, and their final planes as logits.
#pragma once

#include "window/executor.h"

namespace tileseg {

/// Folds that add into one accumulator: all of them, or each alone where its own result is wanted.
using FoldGroups = std::vector<std::vector<size_t>>;

FoldGroups group_folds(size_t folds, bool apart);

/// A (y, x, class) plane that it returns stays valid while a neighbouring one is asked for.
class FoldSums {
 public:
  /// `executor` and `grid` outlive it.
  FoldSums(TileExecutor& executor, const TileGrid& grid, int64_t classes, size_t groups,
           const Accumulator::RingShape& shape, at::Device device);

  Accumulator& accumulator(size_t group) { return groups_[group]; }

  /// Where there are several groups.
  at::Tensor group_logits(size_t group, int64_t z) const {
    return groups_[group].image_plane(grid_, z);
  }
  /// The mean over all groups.
  at::Tensor logits(int64_t z);

 private:
  TileExecutor& executor_;
  const TileGrid& grid_;
  int64_t classes_;
  std::vector<Accumulator> groups_;
  /// Where logits are not simply the sums, those of the two planes that were last asked for.
  std::array<std::pair<int64_t, at::Tensor>, 2> recent_{{{-1, {}}, {-1, {}}}};
};

}  // namespace tileseg
