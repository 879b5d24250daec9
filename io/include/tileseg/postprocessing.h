// nnU-Net's postprocessing: dropping all but the largest connected piece of some labels.
#pragma once

#include <filesystem>
#include <vector>

#include "tileseg/dataset.h"
#include "tileseg/result_pickles.h"
#include "tileseg/volume.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// A list of steps, which is immutable and safe to share between threads. Voxels are connected
/// through faces, edges and corners, and all pieces that tie for the largest stay.
class Postprocessing {
 public:
  /// The steps run in order, each on the result of the last. Without any, nothing changes.
  explicit Postprocessing(std::vector<KeepLargestStep> steps = {}) : steps_(std::move(steps)) {}

  /// Reads nnU-Net's postprocessing.pkl, also from within a zip. Throws ModelError, which names
  /// what is not built in.
  static Postprocessing load(const std::filesystem::path& file);
  /// Reads a postprocessing.pkl for the masks of `dataset`. `dataset_name` is from the plans, and
  /// may be empty. Also throws ModelError if the steps, or the files around `file`, show that the
  /// file is another dataset's.
  static Postprocessing load(const std::filesystem::path& file, const Dataset& dataset,
                             const std::string& dataset_name = {});
  /// Keeps the largest piece of each label above 0 that a map holds.
  static Postprocessing keep_largest();
  /// Keeps the largest piece of each of the dataset's regions in their order, or else of each
  /// label.
  static Postprocessing keep_largest(const Dataset& dataset);
  /// Returns the steps that BatchOptions::postprocessing and keep_largest stand for with this
  /// model. There are none if neither is set. Throws OptionError if both are, and what load()
  /// throws.
  static Postprocessing for_model(const ModelFolder& model, const std::filesystem::path& file,
                                  bool keep_largest_pieces = false);

  /// Changes the voxels in place, so copies of `labels` change too. Consecutive steps on different
  /// labels share one pass over the voxels. It takes 12 bytes for each run of one label along the
  /// last axis.
  void apply(LabelMap& labels) const;
  /// Whether there is no step, so that apply() changes nothing.
  bool empty() const { return steps_.empty() && !each_label_; }
  /// The steps that come before any that keep the largest piece of each label.
  const std::vector<KeepLargestStep>& steps() const { return steps_; }
  /// The postprocessing.pkl that the steps were read from, or an empty path.
  const std::filesystem::path& file() const { return file_; }

 private:
  std::vector<KeepLargestStep> steps_;
  std::filesystem::path file_;
  bool each_label_ = false;
};

#pragma GCC visibility pop
}  // namespace tileseg
