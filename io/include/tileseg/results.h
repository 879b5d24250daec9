// Work on folders of finished predictions, as nnU-Net's commands do it.
//
// A case that fails does not stop the others, and its files appear whole or not at all. Whatever
// rules out all cases is thrown before the first starts. `workers` is the number of threads, each
// of which may hold one case. With 0 there is one for each available core, and 8 at most.
#pragma once

#include <filesystem>
#include <limits>
#include <optional>
#include <vector>

#include "tileseg/batch.h"
#include "tileseg/dataset.h"
#include "tileseg/scan.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// Writes a mask as write_labels does, and makes its folder. Unless `probabilities` is empty,
/// nnU-Net's .npz and .pkl go beside the mask, and all files appear together. `probabilities` is
/// (class, z, y, x), and `properties` is the content of the .pkl.
void write_result(const std::filesystem::path& mask, const LabelMap& labels,
                  const ScanGeometry& geometry, std::span<const float> probabilities,
                  std::string_view properties);

struct PostprocessOptions {
  std::filesystem::path input;   ///< A folder of masks, or one mask.
  std::filesystem::path output;  ///< A folder or, for one mask, a file.
  /// nnU-Net's postprocessing.pkl. If this is empty, Postprocessing::keep_largest is applied.
  std::filesystem::path steps;
  /// The masks' dataset.json. If this is empty, the one beside the masks is read if it exists.
  std::filesystem::path dataset_json;
  /// The masks' plans.json. If this is empty, the one beside the masks is read if it exists.
  std::filesystem::path plans_json;
  int workers = 0;
  /// Whether to replace files that were edited, that have no record, or that are another scan's.
  bool overwrite = false;
};

/// Postprocesses each mask. An output folder also gets the dataset.json and plans.json that were
/// read.
std::vector<CaseResult> postprocess_masks(const PostprocessOptions& options,
                                          const BatchCallbacks& callbacks = {});

struct EnsembleOptions {
  /// The members' folders, which hold `case.npz` or `probabilities/case.ome.zarr`. The first
  /// .npz and each store need their .pkl.
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output;
  std::filesystem::path dataset_json;  ///< If this is empty, the first folder's is read.
  bool save_probabilities = false;
  int workers = 0;
  /// Whether to replace files that were edited, that have no record, or that are another scan's.
  bool overwrite = false;
  /// The masks' ending, as in BatchOptions. If this is empty, it is that of the first folder's.
  std::string format;
};

/// Averages probabilities one class at a time, in 10 bytes a voxel. Stores are averaged box by box.
std::vector<CaseResult> ensemble_folders(const EnsembleOptions& options,
                                         const BatchCallbacks& callbacks = {});

struct EvaluateOptions {
  std::filesystem::path references;   ///< A folder of masks, or one mask.
  std::filesystem::path predictions;  ///< A folder if `references` is one, or else one mask.
  /// The file for the summary. By default, folders get summary.json among the predictions, and
  /// single masks get none.
  std::filesystem::path output;
  /// The masks' dataset.json. By default it is looked for beside the predictions, and then beside
  /// the references.
  std::filesystem::path dataset_json;
  /// The masks' plans.json. By default it is looked for in the same places.
  std::filesystem::path plans_json;
  /// The labels to compare. By default they are the dataset's, or without one all that occur.
  std::vector<uint16_t> labels;
  /// The label whose voxels in a reference do not count. By default it is the dataset's.
  std::optional<uint16_t> ignore_label;
  /// Whether to pass over the references that have no prediction. Otherwise their cases fail.
  bool allow_missing = false;
  int workers = 0;
  /// Whether to compare voxels in the order of their files, as nnU-Net does. Otherwise axes are
  /// aligned in patient space, and masks that do not lie on one grid there fail.
  bool ignore_geometry = false;
  /// Whether to replace files that were edited, that have no record, or that are another scan's.
  bool overwrite = false;
  /// Whether to measure surfaces and volumes too. Two tables then go beside the summary, with
  /// "_cases.csv" and "_means.csv" in place of its ending.
  bool surfaces = false;
  /// The surface Dice counts what lies within this distance, in Evaluation::length_unit.
  double tolerance = 1;
};

/// How the surfaces of one structure agree. All scores are NaN if neither mask has the structure.
/// If only one has it, the distances are infinite and `dice` is 0.
struct SurfaceScores {
  static constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

  /// The larger of the 95th percentiles of the distances in the two directions.
  double hd95 = kUndefined;
  double from_reference = kUndefined;   ///< The mean distance of the reference's surface.
  double from_prediction = kUndefined;  ///< The mean distance of the prediction's surface.
  double dice = kUndefined;             ///< The share of both surfaces within the tolerance.

  double mean_distance() const { return (from_reference + from_prediction) / 2; }
};

/// One metric's mean over the cases in which it is finite, with its 95% bootstrap interval. The
/// interval is NaN for fewer than two cases.
struct MeanScore {
  std::string metric;  ///< The metric's column in the table of cases, such as "hd95_mm".
  double mean = SurfaceScores::kUndefined;
  double low = SurfaceScores::kUndefined;
  double high = SurfaceScores::kUndefined;
  int64_t cases = 0;
  int64_t infinite_cases = 0;  ///< The cases that are left out as only one mask has the structure.
};

/// Counts the voxels of one structure. Ignored voxels are in none of the counts.
struct Overlap {
  int64_t true_positives = 0;
  int64_t false_positives = 0;
  int64_t false_negatives = 0;
  int64_t true_negatives = 0;

  /// dice() and iou() are NaN if neither mask has the structure.
  double dice() const;
  double iou() const;
};

struct CaseEvaluation {
  std::string name;
  std::filesystem::path reference;
  std::filesystem::path prediction;
  std::vector<Overlap> overlaps;        ///< The overlap of each of Evaluation::structures.
  int64_t voxels = 0;                   ///< The number of voxels that are not ignored.
  int64_t differing_voxels = 0;         ///< The number of counted voxels whose two labels differ.
  std::vector<SurfaceScores> surfaces;  ///< They are like `overlaps`, if they were asked for.
  double voxel_volume = 1;              ///< It is in Evaluation::volume_unit.
};

struct Evaluation {
  std::vector<Structure> structures;
  std::vector<CaseEvaluation> cases;  ///< The cases that were compared.
  std::vector<CaseResult> results;
  std::filesystem::path summary;      ///< The file that was written, if any.
  std::vector<std::string> warnings;  ///< They are about the files that were written.
  // The rest is set only if surfaces were asked for.
  std::string length_unit;  ///< It is "mm", "pixels" or, for a TIFF stack, "spacing_units".
  std::string volume_unit;  ///< It is "ml", "mm2" for a flat image, or else as `length_unit`.
  std::vector<std::vector<MeanScore>> means;  ///< The metrics of each of `structures`.
  std::vector<std::filesystem::path> tables;  ///< The CSV files that were written.

  /// Returns a score's mean over the cases in which either mask has the structure, or else NaN.
  double mean(size_t structure, double (Overlap::*score)() const) const;
};

/// Compares the masks, and writes nnU-Net's summary.json for the cases that did not fail. A stopped
/// run writes nothing.
Evaluation evaluate_masks(const EvaluateOptions& options, const BatchCallbacks& callbacks = {});

#pragma GCC visibility pop
}  // namespace tileseg
