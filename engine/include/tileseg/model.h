// A trained model: how scans are prepared, the network, and what its outputs mean.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "tileseg/network.h"

namespace tileseg {
#pragma GCC visibility push(default)

struct Normalization {
  enum class Scheme : uint8_t { kNone, kZScore, kCt, kRescaleTo01, kRgbTo01 };
  Scheme scheme = Scheme::kNone;
  /// Z-score only: measure and change only the voxels inside the scan's nonzero region.
  bool use_mask = false;
  /// CT only: clip to [lower, upper], then standardise.
  double lower = 0;
  double upper = 0;
  double mean = 0;
  double deviation = 1;
};

/// How values between voxels are computed along one axis.
enum class Interpolation : uint8_t {
  // B-splines as SciPy evaluates them; the value is the order.
  kSpline0,
  kSpline1,
  kSpline2,
  kSpline3,
  kSpline4,
  kSpline5,
  // The modes of torch.nn.functional.interpolate.
  kTorchNearest,
  kTorchNearestExact,
  kTorchLinear,
  kTorchCubic,
  kTorchArea,
};

/// How a label is chosen from the interpolated share of each label.
enum class LabelVote : uint8_t {
  kHalfOrMore,        ///< The highest label with a share of one half or more, else background.
  kLargestHalfShare,  ///< Shares are compared in fp16; a tie goes to the lowest.
  kAbsoluteMajority,  ///< A share above one half, else background.
  kLargestShare,      ///< The largest share; Resampling::tie settles equal ones.
};

/// Which label wins where several have exactly the largest share.
enum class LabelTie : uint8_t {
  kNearest,  ///< The nearest voxel's label if it is among them, else the lowest.
  kLowest,
  kHighest,
};

struct Resampling {
  bool enabled = true;
  /// Whether the coarsest axis is resampled apart; unset, the anisotropy decides.
  std::optional<bool> separate_coarse_axis;
  double anisotropy_threshold = 3;
  Interpolation all_axes = Interpolation::kSpline3;     ///< Used when no axis is apart.
  Interpolation fine_axes = Interpolation::kSpline3;    ///< For the two axes beside one apart.
  Interpolation coarse_axis = Interpolation::kSpline0;  ///< For the axis that is apart.
  LabelVote vote = LabelVote::kLargestShare;            ///< For label maps.
  LabelVote coarse_axis_vote = LabelVote::kAbsoluteMajority;
  LabelTie tie = LabelTie::kNearest;
};

/// What happens around the network. Except for `transpose`, axes are those after transposing.
struct Pipeline {
  /// Axis i of the model is axis transpose[i] of the scan.
  std::array<int, 3> transpose{0, 1, 2};
  Spacing spacing{1, 1, 1};
  /// A 2D model keeps the scan's spacing along the first axis.
  bool slicewise = false;
  std::vector<Normalization> channels;
  Resampling image_resampling;
  Resampling label_resampling;
  Resampling logit_resampling;
  std::vector<int> mirror_axes;
  /// In a cascade, the labels of the previous stage that follow the scan as one-hot channels.
  std::vector<uint16_t> previous_stage_labels;
  /// For regions, the label that each output paints, later ones on top. If empty, the label is
  /// the index of the largest output.
  std::vector<uint16_t> region_labels;
};

/// A fold that is code, such as an exported network. tensor.h defines it.
class Module;

/// Immutable, cheap to copy, and safe to share between predictors and threads.
class Model {
 public:
  /// Throws ModelError unless the three parts fit each other.
  Model(Pipeline pipeline, Network network, std::vector<FoldWeights> folds);

  /// With a module for each fold, in place of layers and weights.
  Model(Pipeline pipeline, const Shape& patch, int64_t output_channels,
        std::vector<std::shared_ptr<const Module>> modules);

  const Pipeline& pipeline() const;
  /// For a model of modules it has no layers, and folds() is empty.
  const Network& network() const;
  const std::vector<FoldWeights>& folds() const;
  const std::vector<std::shared_ptr<const Module>>& modules() const;
  size_t fold_count() const;
  /// The number of logits per voxel: classes or regions.
  int64_t output_channels() const;

 private:
  struct Parts;
  std::shared_ptr<const Parts> parts_;
};

#pragma GCC visibility pop
}  // namespace tileseg
