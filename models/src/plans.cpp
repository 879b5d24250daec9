#include "plans.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "text.h"

namespace tileseg {
namespace {

/// Within the range of the floats that it is applied to, and so not Python's Infinity.
double finite_number(const Field& field) {
  if (std::abs(field.number()) > std::numeric_limits<float>::max())
    field.fail("expected a finite number");
  return field.number();
}

constexpr int64_t kLargestExtent = 1 << 14;
constexpr size_t kLongestLineage = 100;

/// The choice that `field` names; anything else is refused by name.
template <class T>
T choose(const Field& field, const std::map<std::string, T>& choices) {
  const auto choice = choices.find(field.text());
  if (choice != choices.end()) return choice->second;
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& entry : choices) names.push_back(entry.first);
  field.fail("'" + field.text() + "' is not built in (built in: " + join(names) + ")");
}

void require_default(const std::optional<Field>& field, const std::string& name) {
  if (field) choose<bool>(*field, {{name, true}});
}

void read_spline_options(const Field& options, Resampling& how) {
  options.allow_only({"is_seg", "order", "order_z", "force_separate_z",
                      "separate_z_anisotropy_threshold", "seg_tiebreak"});
  if (const auto order = options.find("order")) {
    how.all_axes = how.fine_axes = static_cast<Interpolation>(order->integer(0, 5));
  }
  if (const auto order = options.find("order_z")) {
    how.coarse_axis = static_cast<Interpolation>(order->integer(0, 5));
  }
  // Left out, this option is false; only an explicit null lets the anisotropy decide.
  if (std::ranges::count(options.keys(), "force_separate_z") == 0) how.separate_coarse_axis = false;
}

void read_torch_options(const Field& options, Resampling& how) {
  options.allow_only({"is_seg", "num_threads", "device", "memefficient_seg_resampling",
                      "force_separate_z", "separate_z_anisotropy_threshold", "mode",
                      "aniso_axis_mode", "seg_tiebreak"});
  const auto mode = [&](const std::string& key, Interpolation fallback) {
    const auto field = options.find(key);
    return !field ? fallback
                  : choose<Interpolation>(*field,
                                          {{"linear", Interpolation::kTorchLinear},
                                           {"bilinear", Interpolation::kTorchLinear},
                                           {"trilinear", Interpolation::kTorchLinear},
                                           {"bicubic", Interpolation::kTorchCubic},
                                           {"area", Interpolation::kTorchArea},
                                           {"nearest", Interpolation::kTorchNearest},
                                           {"nearest-exact", Interpolation::kTorchNearestExact}});
  };
  how.fine_axes = mode("mode", Interpolation::kTorchLinear);
  // Until it gained `seg_tiebreak`, nnU-Net applied `mode` only when an axis is apart.
  how.all_axes = options.find("seg_tiebreak") ? how.fine_axes : Interpolation::kTorchLinear;
  how.coarse_axis = mode("aniso_axis_mode", Interpolation::kTorchNearestExact);
  const auto frugal = options.find("memefficient_seg_resampling");
  how.vote = how.coarse_axis_vote =
      frugal && frugal->flag() ? LabelVote::kAbsoluteMajority : LabelVote::kLargestHalfShare;
}

/// Only nnU-Net 2.9 and later take this option, and they let the largest share win along every axis
/// and with either function.
void read_tie(const Field& field, Resampling& how) {
  how.vote = how.coarse_axis_vote = LabelVote::kLargestShare;
  how.tie = choose<LabelTie>(field, {{"nearest", LabelTie::kNearest},
                                     {"lowest", LabelTie::kLowest},
                                     {"highest", LabelTie::kHighest}});
}

void read_no_options(const Field& options, Resampling& how) {
  options.allow_only({});
  how.enabled = false;
}

}  // namespace

ImageReader parse_image_reader(const Field& plans) {
  return choose<ImageReader>(plans["image_reader_writer"],
                             {{"SimpleITKIO", ImageReader::kSimpleItk},
                              {"SimpleITKIOWithReorient", ImageReader::kSimpleItkWithReorient},
                              {"NibabelIO", ImageReader::kNibabel},
                              {"NibabelIOWithReorient", ImageReader::kNibabelWithReorient},
                              {"NaturalImage2DIO", ImageReader::kNaturalImage2D},
                              {"Tiff3DIO", ImageReader::kTiff3D}});
}

Configuration::Configuration(const Field& plans, const std::string& name) : plans_(plans) {
  const Field all = plans["configurations"];
  std::vector<std::string> visited{name};
  while (true) {
    if (!all.find(visited.back())) {
      all.fail("there is no '" + visited.back() + "', only " + join(all.keys()));
    }
    lineage_.push_back(all[visited.back()]);
    const auto parent = lineage_.back().find("inherits_from");
    if (!parent) return;
    if (visited.size() > kLongestLineage) parent->fail("the inheritance is more than 100 deep");
    visited.push_back(parent->text());
    if (std::ranges::count(visited, visited.back()) > 1) {
      parent->fail("the inheritance is circular: " + join(visited, " -> "));
    }
  }
}

const Field& Configuration::owner_of(const std::string& key) const {
  const auto owner = std::ranges::find_if(
      lineage_, [&](const Field& field) { return std::ranges::count(field.keys(), key) > 0; });
  return owner == lineage_.end() ? lineage_.front() : *owner;
}

size_t Configuration::dimensions() const {
  const Field patch = (*this)["patch_size"];
  const size_t count = patch.items().size();
  if (count != 2 && count != 3) patch.fail("only 2D and 3D networks are built in");
  return count;
}

Shape Configuration::shape_from(const Field& field) const {
  const size_t count = dimensions();
  const std::vector<Field> sizes = field.is_list() ? field.items(count) : std::vector(count, field);
  Shape shape{1, 1, 1};
  for (size_t i = 0; i < count; ++i) shape[3 - count + i] = sizes[i].integer(1, kLargestExtent);
  return shape;
}

std::vector<Field> Configuration::per_channel(const std::string& key, size_t channels) const {
  std::vector<Field> entries = (*this)[key].items();
  if (entries.size() < channels) {
    (*this)[key].fail("there is no entry for channel " + std::to_string(entries.size()) +
                      " of dataset.json");
  }
  return entries;
}

Normalization Configuration::normalization(size_t channel, const Field& scheme,
                                           const Field& use_mask) const {
  using Scheme = Normalization::Scheme;
  Normalization how;
  how.scheme = choose<Scheme>(scheme, {{"NoNormalization", Scheme::kNone},
                                       {"ZScoreNormalization", Scheme::kZScore},
                                       {"CTNormalization", Scheme::kCt},
                                       {"RescaleTo01Normalization", Scheme::kRescaleTo01},
                                       {"RGBTo01Normalization", Scheme::kRgbTo01}});
  how.use_mask = !use_mask.is_null() && use_mask.flag();
  if (how.scheme == Scheme::kCt) {
    const std::string current = "foreground_intensity_properties_per_channel";
    const std::string former = "foreground_intensity_properties_by_modality";
    const Field intensities =
        plans_[!plans_.find(current) && plans_.find(former) ? former : current]
              [std::to_string(channel)];
    how.lower = intensities["percentile_00_5"].number();
    how.upper = intensities["percentile_99_5"].number();
    how.mean = finite_number(intensities["mean"]);
    how.deviation = finite_number(intensities["std"]);
  }
  return how;
}

Resampling Configuration::resampling(const std::string& role) const {
  const auto read_options = choose<void (*)(const Field&, Resampling&)>(
      (*this)["resampling_fn_" + role], {{"resample_data_or_seg_to_shape", read_spline_options},
                                         {"resample_torch_fornnunet", read_torch_options},
                                         {"no_resampling_hack", read_no_options}});
  const Field options = (*this)["resampling_fn_" + role + "_kwargs"];
  Resampling how;
  read_options(options, how);
  if (const auto tie = options.find("seg_tiebreak")) read_tie(*tie, how);
  if (const auto forced = options.find("force_separate_z"))
    how.separate_coarse_axis = forced->flag();
  if (const auto threshold = options.find("separate_z_anisotropy_threshold")) {
    how.anisotropy_threshold = threshold->number();
  }
  const auto is_seg = options.find("is_seg");
  if (how.enabled && (is_seg && is_seg->flag()) != (role == "seg")) {
    options.fail("'is_seg' must be true for label maps and false for everything else");
  }
  return how;
}

Pipeline Configuration::pipeline(size_t channels) const {
  require_default(plans_.find("label_manager"), "LabelManager");
  require_default(find("preprocessor_name"), "DefaultPreprocessor");
  Pipeline pipeline;
  const std::vector<Field> forward = plans_["transpose_forward"].items(3);
  const std::vector<Field> backward = plans_["transpose_backward"].items(3);
  for (int axis = 0; axis < 3; ++axis) {
    pipeline.transpose[axis] = static_cast<int>(forward[axis].integer(0, 2));
    if (backward[pipeline.transpose[axis]].integer(0, 2) != axis) {
      plans_["transpose_backward"].fail("it does not undo 'transpose_forward'");
    }
  }

  // A 2D network may still be given three spacings, and then all three axes are resampled.
  const Field spacing = (*this)["spacing"];
  pipeline.slicewise = dimensions() == 2 && spacing.items().size() == 2;
  size_t axis = pipeline.slicewise ? 1 : 0;
  for (const Field& value : spacing.items(3 - axis)) {
    if (value.number() <= 0) value.fail("a spacing must be positive");
    pipeline.spacing[axis++] = finite_number(value);
  }

  const std::vector<Field> schemes = per_channel("normalization_schemes", channels);
  const std::vector<Field> use_masks = per_channel("use_mask_for_norm", channels);
  for (size_t channel = 0; channel < channels; ++channel) {
    pipeline.channels.push_back(normalization(channel, schemes[channel], use_masks[channel]));
  }
  pipeline.image_resampling = resampling("data");
  pipeline.logit_resampling = resampling("probabilities");
  if (find("previous_stage")) pipeline.label_resampling = resampling("seg");
  return pipeline;
}

}  // namespace tileseg
