#include <algorithm>
#include <cmath>
#include <map>

#include "files/in_parallel.h"
#include "files/paths.h"
#include "files/staged_files.h"
#include "scan/voxel_size.h"
#include "tools/evaluation/confusion.h"
#include "tools/evaluation/metric_tables.h"
#include "tools/evaluation/summary_file.h"
#include "tools/evaluation/surface_distances.h"
#include "tools/mask_alignment.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// The files of one name. It can be compared if each side has one.
struct Candidates {
  std::string name;
  std::vector<fs::path> references;
  std::vector<fs::path> predictions;
};

std::vector<Candidates> pair_by_name(const std::vector<fs::path>& references,
                                     const std::vector<fs::path>& predictions, bool allow_missing) {
  std::map<std::string, Candidates> by_name;
  for (const fs::path& file : references) by_name[mask_stem(file)].references.push_back(file);
  for (const fs::path& file : predictions) by_name[mask_stem(file)].predictions.push_back(file);
  std::vector<Candidates> pairs;
  for (auto& [name, candidates] : by_name) {
    candidates.name = name;
    if (!candidates.predictions.empty() || !allow_missing) pairs.push_back(candidates);
  }
  return pairs;
}

void require_one_of_each(const Candidates& files, const EvaluateOptions& options) {
  if (files.predictions.empty()) {
    throw InputError(files.references.front().string() + " has no prediction in " +
                     options.predictions.string() + "; `allow_missing` passes over such cases");
  }
  if (files.references.empty()) {
    throw InputError(files.predictions.front().string() + " has no reference in " +
                     options.references.string());
  }
  for (const auto* side : {&files.references, &files.predictions}) {
    if (side->size() > 1) {
      throw InputError(side->front().string() + " and " + side->back().filename().string() +
                       " are masks of one case; remove or rename one");
    }
  }
}

/// The file of this name beside the predictions or else beside the references, unless one is given.
fs::path description_file(const fs::path& given, const char* name, const EvaluateOptions& options) {
  return given_or_usual(given_or_usual(given, folder_of_masks(options.predictions) / name),
                        folder_of_masks(options.references) / name);
}

/// What is kept of one pair of masks.
struct Comparison {
  Confusion confusion;
  VoxelSize voxel;
  std::map<std::vector<uint16_t>, SurfaceScores> surfaces;  ///< The keys are structures' values.
};

std::vector<Structure> choose_structures(const EvaluateOptions& options, const Dataset& dataset,
                                         std::span<const Comparison> comparisons) {
  if (options.labels.empty() && !dataset.structures.empty()) return dataset.structures;
  std::set labels(options.labels.begin(), options.labels.end());
  if (labels.empty()) {
    for (const Comparison& each : comparisons) each.confusion.add_labels_to(labels);
    labels.erase(0);
  }
  std::vector<Structure> structures;
  for (const uint16_t label : labels) {
    const auto named =
        std::ranges::find(dataset.structures, std::vector{label}, &Structure::values);
    structures.push_back({named == dataset.structures.end() ? "" : named->name, {label}});
  }
  return structures;
}

Comparison compare(const MaskFolder& folder, const Candidates& files, const Dataset& dataset,
                   const EvaluateOptions& options, CaseResult& result) {
  std::array<Mask, 2> masks;
  std::array<std::vector<std::string>, 2> warnings;
  std::array<std::exception_ptr, 2> failures;  // The reference's failure counts first.
  in_parallel(2, [&](int64_t side) {
    try {
      masks.at(side) = folder.read((side == 0 ? files.references : files.predictions).front(),
                                   warnings.at(side));
    } catch (...) {
      failures.at(side) = std::current_exception();
    }
  });
  for (size_t side = 0; side < 2; ++side) {
    if (failures.at(side)) std::rethrow_exception(failures.at(side));
    std::ranges::copy(warnings.at(side), std::back_inserter(result.warnings));
  }
  const auto& [reference, prediction] = masks;
  result.scan_shape = reference.labels.shape;
  const LabelMap predicted = align_mask(reference, prediction, options.ignore_geometry);
  const LabelMap expected = to_stored_axes(reference.labels, *reference.geometry);
  if (!options.ignore_geometry && reference.has_orientation != prediction.has_orientation) {
    result.warnings.push_back((reference.has_orientation ? prediction : reference).file.string() +
                              " holds no orientation, so the voxels are compared as stored");
  }
  const auto ignored = options.ignore_label ? options.ignore_label : dataset.ignore_label;
  Comparison comparison{{expected, predicted, ignored}, voxel_size(*reference.geometry)};
  if (!options.surfaces) return comparison;
  if (const fs::path& file = reference.geometry->spacing_file; !file.empty() && !is_file(file))
    comparison.voxel = {VoxelSize::Unit::kPixel, false, {1, 1, 1}, 1};
  const std::vector<Structure> structures = choose_structures(options, dataset, {&comparison, 1});
  const std::vector<SurfaceScores> scores = compare_surfaces(
      expected, predicted, comparison.voxel.spacing, structures, ignored, options.tolerance);
  for (size_t i = 0; i < scores.size(); ++i) comparison.surfaces[structures[i].values] = scores[i];
  return comparison;
}

/// Returns the names of the units of length and of volume.
std::pair<std::string, std::string> units_of(const VoxelSize& voxel) {
  if (voxel.unit == VoxelSize::Unit::kPixel) return {"pixels", "pixels"};
  if (voxel.unit == VoxelSize::Unit::kOfSpacingFile) return {"spacing_units", "spacing_units"};
  return {"mm", voxel.is_flat ? "mm2" : "ml"};
}

void add_case(const Candidates& files, const Comparison& comparison, bool with_surfaces,
              Evaluation& evaluation) {
  const Confusion& confusion = comparison.confusion;
  CaseEvaluation& each = evaluation.cases.emplace_back(CaseEvaluation{files.name,
                                                                      files.references.front(),
                                                                      files.predictions.front(),
                                                                      {},
                                                                      confusion.voxels(),
                                                                      confusion.differing()});
  for (const Structure& structure : evaluation.structures)
    each.overlaps.push_back(confusion.overlap(structure));
  if (!with_surfaces) return;
  const auto units = units_of(comparison.voxel);
  if (evaluation.cases.size() == 1)
    std::tie(evaluation.length_unit, evaluation.volume_unit) = units;
  if (units != std::pair(evaluation.length_unit, evaluation.volume_unit)) {
    throw InputError(each.reference.string() + " has sizes in " + units.second + ", but " +
                     evaluation.cases.front().reference.string() + " in " + evaluation.volume_unit +
                     ", so they have no mean; evaluate them apart");
  }
  each.voxel_volume = comparison.voxel.volume / (units.second == "ml" ? 1000 : 1);
  for (const Structure& structure : evaluation.structures) {
    const auto found = comparison.surfaces.find(structure.values);
    each.surfaces.push_back(found == comparison.surfaces.end() ? SurfaceScores() : found->second);
  }
}

std::vector<fs::path> tables_beside(const fs::path& summary) {
  const std::string stem = summary.parent_path() / summary.stem();
  return {stem + "_cases.csv", stem + "_means.csv"};
}

void write_results(const fs::path& summary, const EvaluateOptions& options,
                   const OutputGuard& guard, Evaluation& evaluation) {
  StagedFiles staged(summary);
  staged.write_text(summary, summary_json(evaluation));
  const std::vector<fs::path> tables = tables_beside(summary);
  if (options.surfaces) {
    staged.write_text(tables[0], case_table(evaluation, options.tolerance));
    staged.write_text(tables[1], mean_table(evaluation));
    evaluation.tables = tables;
  } else if (is_file(tables[0])) {
    evaluation.warnings.push_back(tables[0].string() +
                                  " is from an earlier run, and may not match the new summary");
  }
  commit_result(staged, guard, made_by("evaluate"));
  evaluation.summary = summary;
}

double ratio(int64_t part, int64_t whole) {
  return whole == 0 ? std::nan("") : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

double Overlap::dice() const {
  return ratio(2 * true_positives, 2 * true_positives + false_positives + false_negatives);
}

double Overlap::iou() const {
  return ratio(true_positives, true_positives + false_positives + false_negatives);
}

double Evaluation::mean(size_t structure, double (Overlap::*score)() const) const {
  double sum = 0;
  double count = 0;
  for (const CaseEvaluation& each : cases) {
    if (const double value = (each.overlaps[structure].*score)(); !std::isnan(value)) {
      sum += value;
      ++count;
    }
  }
  return count == 0 ? std::nan("") : sum / count;
}

Evaluation evaluate_masks(const EvaluateOptions& options, const BatchCallbacks& callbacks) {
  if (!std::isfinite(options.tolerance) || options.tolerance < 0)
    throw OptionError("`tolerance` must be a distance of 0 or more");
  const MaskFolder folder(options.predictions,
                          description_file(options.dataset_json, "dataset.json", options),
                          description_file(options.plans_json, "plans.json", options));
  const Dataset dataset = folder.dataset().value_or(Dataset());
  const std::vector<fs::path> references = folder.list(options.references);
  const std::vector<fs::path> predictions = folder.list(options.predictions);
  const bool folders = is_folder(options.predictions);
  if (folders != is_folder(options.references)) {
    throw OptionError("name two folders of masks, or two masks");
  }
  std::vector<Candidates> pairs{{mask_stem(options.predictions), references, predictions}};
  if (folders) pairs = pair_by_name(references, predictions, options.allow_missing);

  const fs::path summary =
      options.output.empty() && folders ? options.predictions / "summary.json" : options.output;
  OutputGuard guard(options.overwrite);
  if (!summary.empty()) {
    if (summary.extension() != ".json") throw OptionError(summary.string() + " must end in .json");
    folder.protect(references, guard);
    folder.protect(predictions, guard);
    if (!options.output.empty()) guard.allow(summary);
    std::vector<fs::path> files =
        options.surfaces ? tables_beside(summary) : std::vector<fs::path>();
    files.insert(files.begin(), summary);
    for (const fs::path& file : files)
      refuse<OutputError>(guard.objection(file, ResultRecord(summary).standing(file)));
    prepare_folder(summary.parent_path());
  }

  Evaluation evaluation;
  for (const Candidates& pair : pairs) evaluation.results.push_back({.name = pair.name});
  std::vector<Comparison> comparisons(pairs.size());
  evaluation.results = work_on_cases(
      evaluation.results, options.workers, callbacks, [&](size_t i, CaseResult& result) {
        require_one_of_each(pairs[i], options);
        comparisons[i] = compare(folder, pairs[i], dataset, options, result);
      });

  evaluation.structures = choose_structures(options, dataset, comparisons);
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (evaluation.results[i].status == CaseResult::Status::kWritten)
      add_case(pairs[i], comparisons[i], options.surfaces, evaluation);
  }
  if (options.surfaces) evaluation.means = mean_scores(evaluation);
  const bool stopped =
      std::ranges::count(evaluation.results, CaseResult::Status::kStopped, &CaseResult::status) > 0;
  if (!summary.empty() && !evaluation.cases.empty() && !stopped)
    write_results(summary, options, guard, evaluation);
  return evaluation;
}

}  // namespace tileseg
