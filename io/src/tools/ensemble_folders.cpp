#include <set>

#include "batch/latest_run.h"
#include "files/paths.h"
#include "formats/formats.h"
#include "outputs/mask.h"
#include "outputs/output_plan.h"
#include "outputs/saved_probabilities.h"
#include "tileseg/results.h"
#include "tools/folder_work.h"
#include "tools/mask_folder.h"
#include "tools/saved_members.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// Returns where a member's own mask of the case is, which may be in another format.
fs::path members_mask(const fs::path& folder, const std::string& name, const Dataset& dataset) {
  const fs::path usual = folder / (name + read_latest_run(folder).ending_or(dataset.file_ending));
  // A run that named its one mask leaves no note of the format.
  const fs::path store = folder / (name + ".ome.zarr");
  return !is_present(usual) && is_present(store) ? store : usual;
}

/// A later run without probabilities replaces a mask, and leaves the earlier ones beside it.
void check_for_leftovers(const fs::path& mask, const fs::path& saved, CaseResult& result) {
  const ResultRecord record(mask);
  const std::optional<Origin> of_mask = record.recorded_origin(mask);
  const std::optional<Origin> of_saved = record.recorded_origin(saved);
  if (!of_mask || !of_saved || of_mask == of_saved || !record.holds(saved, *of_saved)) return;
  if (of_mask->scan != of_saved->scan) {
    throw InputError(saved.string() + " is left from an earlier scan than the mask beside it; " +
                     "predict the case again with " +
                     (is_store(saved) ? "`probability_store`" : "`save_probabilities`"));
  }
  result.warnings.push_back(saved.string() +
                            " is from other weights or settings than the mask beside it");
}

void stage_case(const EnsembleOptions& options, const Dataset& dataset, CaseResult& result,
                StagedFiles& files) {
  std::vector<SavedFiles> saved;
  for (const fs::path& folder : options.inputs) {
    const fs::path mask = members_mask(folder, result.name, dataset);
    check_for_leftovers(mask, saved.emplace_back(folder, result.name, mask).probabilities, result);
  }
  SavedMembers members(saved, dataset);
  const ScanGeometry& geometry = members.geometry();
  const Shape shape = result.scan_shape = geometry.shape();
  require_writable_as(result.output, geometry.stored);
  if (members.are_all_stores() && !options.save_probabilities) {
    if (is_written_by_boxes(result.output)) {
      stage_mask_by_boxes(files, result.output, members.labels(), geometry, dataset);
    } else {
      stage_mask(files, result.output, gather_labels(members.labels(), shape), geometry, dataset);
    }
    return;
  }
  Averager averager = members.take_averager();
  if (options.save_probabilities) {
    stage_probabilities(
        files, options.output / (result.name + ".npz"), dataset.output_channels(), shape,
        [&](int64_t index, Buffer<float>& mean) { averager.average_class(index, mean); },
        members.pickle());
  } else {
    for (int64_t index = 0; index < dataset.output_channels(); ++index)
      averager.count_class(index, voxel_count(shape));
  }
  stage_mask(files, result.output, averager.labels(), geometry, dataset);
}

PlannedResult plan_case(const EnsembleOptions& options, const Dataset& dataset,
                        const CaseResult& each) {
  const ResultRecord member(members_mask(options.inputs.front(), each.name, dataset));
  PlannedResult planned{each.output, {}, made_by("ensemble", member.scan())};
  planned.provenance.notes = {member.notes().warnings};
  if (options.save_probabilities)
    planned.other_files = {options.output / (each.name + ".npz"),
                           options.output / (each.name + ".pkl")};
  if (const fs::path spacing = mask_spacing_file(each.output); !spacing.empty())
    planned.other_files.push_back(spacing);
  return planned;
}

/// Refuses a reader that is not built in, and outputs that mean something else than the first's.
void check_member(const fs::path& folder, const Dataset& dataset) {
  if (is_present(folder / "plans.json")) read_plans_reader(folder / "plans.json");
  const fs::path file = folder / "dataset.json";
  if (!is_present(file)) return;
  const Dataset other = read_dataset_json(file).dataset;
  // Classes may have other names, but one name for two different outputs is a mix-up.
  bool fits = other.region_labels.empty() == dataset.region_labels.empty();
  for (size_t i = 0; i < other.structures.size(); ++i) {
    const auto same =
        std::ranges::find(dataset.structures, other.structures[i].name, &Structure::name);
    fits = fits && (same == dataset.structures.end() ||
                    std::cmp_equal(same - dataset.structures.begin(), i));
  }
  if (!fits) {
    throw OptionError(file.string() + ": its labels are in another order, or of another kind, " +
                      "than those of the ensemble's dataset.json");
  }
}

}  // namespace

std::vector<CaseResult> ensemble_folders(const EnsembleOptions& options,
                                         const BatchCallbacks& callbacks) {
  if (options.inputs.empty() || options.output.empty()) {
    throw OptionError("the input and the output must be named");
  }
  refuse_file_name_as_folder(options.output);
  OutputGuard guard(options.overwrite);
  std::set<std::string> names;
  for (const fs::path& folder : options.inputs) {
    const auto files = SavedFiles::in(folder);
    if (files.empty()) {
      throw InputError(folder.string() +
                       ": there are no .npz files in it, and no stores of probabilities; predict "
                       "with `save_probabilities` or `probability_store`");
    }
    guard.protect(folder);
    for (const auto& [name, file] : files) {
      guard.protect(fs::weakly_canonical(file).parent_path());  // where a link leads
      names.insert(name);
    }
  }
  refuse<OutputError>(guard.objection_to_place(options.output));
  guard.protect(options.dataset_json);
  const auto [dataset, dataset_text] =
      read_dataset_json(options.dataset_json.empty() ? options.inputs.front() / "dataset.json"
                                                     : options.dataset_json);
  for (const fs::path& folder : options.inputs) check_member(folder, dataset);

  const std::string ending = asked_ending({.format = options.format});
  std::vector<CaseResult> cases;
  std::vector<PlannedResult> planned;
  for (const std::string& name : names) {
    const fs::path usual = members_mask(options.inputs.front(), name, dataset).filename();
    cases.push_back(
        {.name = name,
         .output = options.output / (ending.empty() ? usual : fs::path(name + ending))});
    planned.push_back(plan_case(options, dataset, cases.back()));
  }
  const FolderDescription description{{"dataset.json", dataset_text}};
  check_description(options.output, description, guard);
  check_results(planned, guard);
  prepare_for(planned, options.output);
  write_description(options.output, description);

  return work_on_cases(cases, options.workers, callbacks, [&](size_t index, CaseResult& result) {
    StagedFiles files(result.output);
    stage_case(options, dataset, result, files);
    commit_result(files, guard, planned[index].provenance);
  });
}

}  // namespace tileseg
