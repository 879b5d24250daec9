#include "tileseg/postprocessing.h"

#include <algorithm>
#include <bitset>

#include "labels/pieces.h"

namespace tileseg {
namespace {

/// Steps that do not see each other's work, so that one pass over the voxels serves them all.
struct Pass {
  LabelGroups groups;  ///< Each step has one group.
  std::bitset<kLabelValues> painted;

  bool admits(const KeepLargestStep& step) const {
    return std::ranges::none_of(
        step.labels, [&](uint16_t label) { return groups.of_label[label] != 0 || painted[label]; });
  }

  void add(const KeepLargestStep& step) {
    groups.add(step.labels, step.background);
    painted[step.background] = true;
  }
};

}  // namespace

Postprocessing Postprocessing::load(const std::filesystem::path& file) {
  Postprocessing result(read_postprocessing_steps(file));
  result.file_ = file;
  return result;
}

Postprocessing Postprocessing::keep_largest() {
  Postprocessing result;
  result.each_label_ = true;
  return result;
}

Postprocessing Postprocessing::keep_largest(const Dataset& dataset) {
  if (dataset.region_labels.empty()) return keep_largest();
  Postprocessing result;
  for (const Structure& region : dataset.structures) result.steps_.push_back({region.values});
  return result;
}

void Postprocessing::apply(LabelMap& labels) const {
  if (labels.voxels.size() != voxel_count(labels.shape)) {
    throw InputError("the label map does not have " + to_string(labels.shape) + " voxels");
  }
  if ((steps_.empty() && !each_label_) || labels.voxels.empty()) return;
  for (auto step = steps_.begin(); step != steps_.end();) {
    Pass pass;
    while (step != steps_.end() && pass.admits(*step)) pass.add(*step++);
    keep_largest_pieces(labels, pass.groups, Touch::kCorners);
  }
  if (each_label_) keep_largest_pieces(labels, LabelGroups::for_each_label(), Touch::kCorners);
}

}  // namespace tileseg
