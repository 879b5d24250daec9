// nnU-Net's postprocessing: dropping all but the largest connected piece of some labels.
#pragma once

#include <filesystem>
#include <vector>

#include "tileseg/dataset.h"
#include "tileseg/result_pickles.h"
#include "tileseg/volume.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// Voxels are connected through faces, edges and corners, and pieces that tie for the largest all
/// stay. Immutable, and safe to share between threads.
class Postprocessing {
 public:
  /// The steps run in order, each on the result of the last. Without any, nothing changes.
  explicit Postprocessing(std::vector<KeepLargestStep> steps = {}) : steps_(std::move(steps)) {}

  /// From nnU-Net's postprocessing.pkl. Throws ModelError, which names what is not built in.
  static Postprocessing load(const std::filesystem::path& file);
  /// The same for masks of this dataset, whose plans give it this name, if any. Also throws
  /// ModelError if the steps, or the files around `file`, show that it is another dataset's.
  static Postprocessing load(const std::filesystem::path& file, const Dataset& dataset,
                             const std::string& dataset_name = {});
  /// One step for each label above 0 that a map holds.
  static Postprocessing keep_largest();
  /// The same or, if the dataset has regions, one step for each region in its order.
  static Postprocessing keep_largest(const Dataset& dataset);

  /// In place, so copies of `labels` change too. Consecutive steps on different labels share
  /// one pass over the voxels. Takes 12 bytes for each run of one label along the last axis.
  void apply(LabelMap& labels) const;

 private:
  std::vector<KeepLargestStep> steps_;
  bool each_label_ = false;
};

#pragma GCC visibility pop
}  // namespace tileseg
