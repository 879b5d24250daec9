#include "window/fold_sums.h"

#include "support/tensors.h"

namespace tileseg {

FoldGroups group_folds(size_t folds, bool apart) {
  FoldGroups groups(apart ? folds : 1);
  for (size_t fold = 0; fold < folds; ++fold) groups[apart ? fold : 0].push_back(fold);
  return groups;
}

FoldSums::FoldSums(TileExecutor& executor, const TileGrid& grid, int64_t classes, size_t groups,
                   const Accumulator::RingShape& shape, at::Device device)
    : executor_(executor), grid_(grid), classes_(classes) {
  for (size_t group = 0; group < groups; ++group) groups_.emplace_back(shape, device);
}

at::Tensor FoldSums::logits(int64_t z) {
  at::Tensor first = group_logits(0, z);
  if (groups_.size() == 1 && executor_.summed_features() == 0) return first;
  auto& [held, logits] = recent_[z % 2];
  if (held < 0)
    logits = allocate_tensor({first.size(0), first.size(1), classes_}, at::kFloat, first.device());
  if (std::exchange(held, z) == z) return logits;
  if (groups_.size() == 1) {
    executor_.apply_head(first, logits);
  } else {
    logits.copy_(first);
    for (size_t group = 1; group < groups_.size(); ++group) logits.add_(group_logits(group, z));
    logits.div_(std::ssize(groups_));
  }
  return logits;
}

}  // namespace tileseg
