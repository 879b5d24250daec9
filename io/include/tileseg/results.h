// Work on folders of finished predictions, as nnU-Net's commands do it.
//
// A case that fails does so alone, and its files appear whole or not at all. Whatever stops all of
// them is thrown before the first starts. `workers` is the number of threads, each of which may
// hold one case; 0 stands for the cores available, 8 at most.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "tileseg/batch.h"
#include "tileseg/dataset.h"
#include "tileseg/scan.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// write_labels, with nnU-Net's .npz and .pkl beside the mask unless `probabilities` is empty.
/// Those are (class, z, y, x), and `properties` is the .pkl's content. The files appear together.
void write_result(const std::filesystem::path& mask, const LabelMap& labels,
                  const ScanGeometry& geometry, std::span<const float> probabilities,
                  std::string_view properties);

struct PostprocessOptions {
  std::filesystem::path input;   ///< A folder of masks, or one mask.
  std::filesystem::path output;  ///< A folder or, for one mask, a file.
  /// A postprocessing.pkl. If empty, Postprocessing::keep_largest is applied.
  std::filesystem::path steps;
  /// If empty, those beside the masks are read where they exist.
  std::filesystem::path dataset_json;
  std::filesystem::path plans_json;
  int workers = 0;
  /// Replace files that were edited, that have no record, or that are another scan's.
  bool overwrite = false;
};

/// An output folder also gets the dataset.json and plans.json that were read.
std::vector<CaseResult> postprocess_masks(const PostprocessOptions& options,
                                          const BatchCallbacks& callbacks = {});

struct EnsembleOptions {
  /// Folders of `case.npz`. The first also has `case.pkl`.
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output;
  std::filesystem::path dataset_json;  ///< If empty, that of the first folder.
  bool save_probabilities = false;
  int workers = 0;
  /// Replace files that were edited, that have no record, or that are another scan's.
  bool overwrite = false;
};

/// Averages probabilities one class at a time, in 10 bytes a voxel.
std::vector<CaseResult> ensemble_folders(const EnsembleOptions& options,
                                         const BatchCallbacks& callbacks = {});

struct EvaluateOptions {
  std::filesystem::path references;  ///< Both are folders of masks, or both are masks.
  std::filesystem::path predictions;
  /// If empty: summary.json in the folder of predictions; for one mask, no file.
  std::filesystem::path output;
  /// If empty, those beside the predictions, or else the references, are read where they exist.
  std::filesystem::path dataset_json;
  std::filesystem::path plans_json;
  /// These outrank the dataset's. With neither, every label that occurs is compared.
  std::vector<uint16_t> labels;
  std::optional<uint16_t> ignore_label;
  /// Pass over the references that have no prediction; otherwise their cases fail.
  bool allow_missing = false;
  int workers = 0;
  /// Compare voxels in the order of their files, as nnU-Net does. Otherwise axes are aligned in
  /// patient space, and masks that do not lie on one grid there fail.
  bool ignore_geometry = false;
  /// Replace files that were edited, that have no record, or that are another scan's.
  bool overwrite = false;
};

/// Voxels of one structure. Ignored ones are in none of the counts.
struct Overlap {
  int64_t true_positives = 0;
  int64_t false_positives = 0;
  int64_t false_negatives = 0;
  int64_t true_negatives = 0;

  /// Both are NaN if neither mask has the structure.
  double dice() const;
  double iou() const;
};

struct CaseEvaluation {
  std::string name;
  std::filesystem::path reference;
  std::filesystem::path prediction;
  std::vector<Overlap> overlaps;  ///< One for each of Evaluation::structures.
  int64_t voxels = 0;             ///< Without the ignored ones,
  int64_t differing_voxels = 0;   ///< and those of them whose two labels differ.
};

struct Evaluation {
  std::vector<Structure> structures;
  std::vector<CaseEvaluation> cases;  ///< Those that were compared.
  std::vector<CaseResult> results;
  std::filesystem::path summary;  ///< The file that was written, if any.

  /// Over the cases in which either mask has the structure; NaN if there is none.
  double mean(size_t structure, double (Overlap::*score)() const) const;
};

/// Writes nnU-Net's summary.json, of the cases that did not fail, unless it is stopped.
Evaluation evaluate_masks(const EvaluateOptions& options, const BatchCallbacks& callbacks = {});

#pragma GCC visibility pop
}  // namespace tileseg
