#include <set>

#include "batch/latest_run.h"
#include "files/paths.h"
#include "formats/formats.h"
#include "formats/npz/npz_file.h"
#include "formats/vector3.h"
#include "labels/averager.h"
#include "outputs/mask.h"
#include "outputs/saved_probabilities.h"
#include "scan/recorded_geometry.h"
#include "tileseg/results.h"
#include "tools/folder_work.h"
#include "tools/mask_folder.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// A member's .npz file. It is unpacked in pieces that stay in the processor's cache.
class SavedMember : public ProbabilitySource {
 public:
  explicit SavedMember(ProbabilityReader reader) : reader_(std::move(reader)) {}

  int64_t piece_voxels() const override { return piece_.size(); }
  bool needs_fetching() const override { return true; }
  void fetch(int64_t voxels) override { reader_.read(std::span(piece_.data(), voxels)); }
  void add_piece_to(int64_t /*index*/, std::span<float> sums) override {
    std::ranges::transform(sums, piece_, sums.begin(), std::plus());
  }

 private:
  ProbabilityReader reader_;
  Buffer<float> piece_{int64_t{1} << 18U};
};

std::vector<ProbabilityReader> open_members(const std::vector<fs::path>& folders,
                                            const std::string& name, const Dataset& dataset) {
  std::vector<ProbabilityReader> members;
  for (const fs::path& folder : folders) {
    const fs::path file = folder / (name + ".npz");
    const ProbabilityReader& member = members.emplace_back(file);
    if (member.classes() != dataset.output_channels()) {
      throw InputError(file.string() + " has " + std::to_string(member.classes()) +
                       " classes or regions, but dataset.json has " +
                       std::to_string(dataset.output_channels()));
    }
    if (member.shape() != members.front().shape()) {
      throw InputError(file.string() + " has " + to_string(member.shape()) + " voxels, but " +
                       (folders.front() / file.filename()).string() + " has " +
                       to_string(members.front().shape()));
    }
  }
  return members;
}

ScanGeometry geometry_in(const fs::path& file, const CaseProperties& properties,
                         const Shape& shape) try {
  return recorded_geometry(properties, shape);
} catch (const InputError& error) {
  throw InputError(file.string() + ": " + error.what());
}

/// Readers that do and do not reorient can give arrays of one shape along different axes.
void require_same_axes(const fs::path& other_file, const ScanGeometry& first, const Shape& shape) {
  if (!is_present(other_file)) return;
  const Frame other =
      geometry_in(other_file, read_case_properties(other_file), shape).reoriented_frame();
  for (int axis = 0; axis < 3; ++axis) {
    // Readers may choose differently between a qform and an sform, so a tilt is let pass.
    if (dot(other.directions[axis], first.reoriented_frame().directions[axis]) < std::sqrt(0.5)) {
      throw InputError(other_file.string() +
                       ": its probabilities are not oriented as those of the first folder are");
    }
  }
}

/// Returns where a member's own mask of the case is, which may be in another format.
fs::path members_mask(const fs::path& folder, const std::string& name, const Dataset& dataset) {
  return folder / (name + read_latest_run(folder).ending_or(dataset.file_ending));
}

/// A later run without --save_probabilities replaces a mask, and leaves the .npz beside it.
void check_for_leftovers(const fs::path& folder, const Dataset& dataset, CaseResult& result) {
  const fs::path mask = members_mask(folder, result.name, dataset);
  const fs::path npz = folder / (result.name + ".npz");
  const ResultRecord record(mask);
  const std::optional<Origin> of_mask = record.recorded_origin(mask);
  const std::optional<Origin> of_npz = record.recorded_origin(npz);
  if (!of_mask || !of_npz || of_mask == of_npz || !record.holds(npz, *of_npz)) return;
  if (of_mask->scan != of_npz->scan) {
    throw InputError(npz.string() + " is left from an earlier scan than the mask beside it; " +
                     "predict the case again with `save_probabilities`");
  }
  result.warnings.push_back(npz.string() +
                            " is from other weights or settings than the mask beside it");
}

void stage_case(const EnsembleOptions& options, const Dataset& dataset, CaseResult& result,
                StagedFiles& files) {
  for (const fs::path& folder : options.inputs) check_for_leftovers(folder, dataset, result);
  std::vector<ProbabilityReader> members = open_members(options.inputs, result.name, dataset);
  const Shape shape = result.scan_shape = members.front().shape();
  const std::string pkl = result.name + ".pkl";
  const CaseProperties properties = read_case_properties(options.inputs.front() / pkl);
  const ScanGeometry geometry = geometry_in(options.inputs.front() / pkl, properties, shape);
  for (const fs::path& folder : std::span(options.inputs).subspan(1)) {
    require_same_axes(folder / pkl, geometry, shape);
  }
  require_writable_as(result.output, geometry.stored);

  std::vector<std::unique_ptr<ProbabilitySource>> sources;
  sources.reserve(members.size());
  for (ProbabilityReader& member : members)
    sources.push_back(std::make_unique<SavedMember>(std::move(member)));
  Averager averager(std::move(sources), LabelChoice(shape, dataset.region_labels));
  if (options.save_probabilities) {
    stage_probabilities(
        files, options.output / (result.name + ".npz"), dataset.output_channels(), shape,
        [&](int64_t index, Buffer<float>& mean) { averager.average_class(index, mean); },
        properties.pickle);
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
    std::vector<fs::path> files = list_folder(folder).files;
    std::erase_if(files, [](const fs::path& file) { return file.extension() != ".npz"; });
    if (files.empty()) {
      throw InputError(folder.string() +
                       ": there are no .npz files in it; predict with `save_probabilities`");
    }
    guard.protect(folder);
    for (const fs::path& file : files) {
      guard.protect(fs::weakly_canonical(file).parent_path());  // where a link leads
      names.insert(file.stem());
    }
  }
  refuse<OutputError>(guard.objection_to_place(options.output));
  guard.protect(options.dataset_json);
  const auto [dataset, dataset_text] =
      read_dataset_json(options.dataset_json.empty() ? options.inputs.front() / "dataset.json"
                                                     : options.dataset_json);
  for (const fs::path& folder : options.inputs) check_member(folder, dataset);

  std::vector<CaseResult> cases;
  std::vector<PlannedResult> planned;
  for (const std::string& name : names) {
    cases.push_back({.name = name, .output = options.output / (name + dataset.file_ending)});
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
