#include "cases/cases.h"

#include <algorithm>

#include "cases/input_folder.h"
#include "cases/manifest.h"
#include "cases/study_cases.h"
#include "files/paths.h"
#include "formats/formats.h"
#include "formats/zarr/ome_zarr.h"
#include "outputs/mask.h"
#include "scan/channel_names.h"
#include "scan/input_identity.h"
#include "scan/scan_view.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// One scan's output with an ending like `.nii.zg` is more likely a slip than a new folder.
void refuse_mistyped_ending(const BatchOptions& options) {
  const bool is_one_scan =
      !is_folder(options.input) && !is_manifest(options.input) && !is_dicom_archive(options.input);
  if (!word_ending(options.output).empty() && (is_one_scan || has_dicom_ending(options.output)) &&
      !is_folder(options.output) && !writes_single_file(options)) {
    throw OptionError(options.output.string() + ": its ending is none of " + known_endings() +
                      (has_dicom_ending(options.output)
                           ? "; `dicom_seg` and `dicom_rtstruct` write DICOM beside the mask"
                           : "; for a folder, end the name with /"));
  }
}

/// The one case whose channels the options list.
Case single_case(const BatchOptions& options, size_t channels) {
  Case found{.inputs = {options.input}};
  found.inputs.insert(found.inputs.end(), options.further_channels.begin(),
                      options.further_channels.end());
  if (found.inputs.size() > channels) {
    throw OptionError("the " + std::to_string(found.inputs.size()) +
                      " inputs are taken for the channels of one case, but the model takes " +
                      std::to_string(channels) +
                      "; for several cases, give a folder or a .csv manifest");
  }
  for (const fs::path& input : found.inputs) {
    if (!is_input_present(input))
      throw InputError(place_of(input).string() + ": there is no such file or folder");
    if (!is_folder(input) && !is_store(input) && !parse_image_name(input) &&
        !has_dicom_ending(input) && !is_dicom_archive(input) && !is_series_path(input) &&
        !is_dicom_image(input)) {
      throw InputError(input.string() + ": it is no DICOM image, and its ending is none of " +
                       known_endings());
    }
  }
  apply_selectors(found, options.series);
  found.name = case_name(found.inputs.front());
  return found;
}

/// Sorts the cases by name, and fails those that share one.
void refuse_shared_names(std::vector<Case>& cases) {
  std::ranges::stable_sort(cases, {}, &Case::name);
  for (size_t i = 1; i < cases.size(); ++i) {
    Case& first = cases[i - 1];
    Case& second = cases[i];
    if (first.name != second.name) continue;
    const std::string problem = first.inputs.front().string() + " and " +
                                second.inputs.front().string() + " would write one result, " +
                                first.name + "; give each its own name in a column headed 'case'";
    for (Case* each : {&first, &second}) {
      if (each->problem.empty()) each->problem = problem;
    }
  }
}

bool reads_folder(const BatchOptions& options) {
  return options.cases.empty() && options.further_channels.empty() && is_folder(options.input);
}

/// Whether each study in the input is a case.
bool reads_studies(const BatchOptions& options) {
  if (reads_folder(options)) return !options.series.empty();
  return options.cases.empty() && options.further_channels.empty() &&
         is_dicom_archive(options.input) && is_present(options.input);
}

void check_selectors(const std::vector<std::string>& selectors, size_t channels) {
  if (selectors.size() > channels) {
    throw OptionError("`series` has " + counted(selectors.size(), "selector") +
                      ", but the model takes " + counted(channels, "channel") +
                      "; give one for each, and quote a pattern so that the shell leaves it alone");
  }
  if (std::ranges::any_of(selectors, &std::string::empty))
    throw OptionError("a selector in `series` is empty; give a number, UID, modality or pattern");
}

FoundInputs listed_cases(const BatchOptions& options) {
  FoundInputs found;
  std::vector<Case>& cases = found.cases;
  for (const auto& [inputs, output] : options.cases) {
    if (inputs.empty()) throw OptionError("a case in the list has no files");
    if (!output.empty() && !parse_image_name(output))
      throw OptionError(output.string() + ": its ending is none of " + known_endings());
    cases.push_back({.inputs = inputs, .output = output, .has_own_output = !output.empty()});
    apply_selectors(cases.back(), options.series);
  }
  hold_shared_indexes(found);  // Naming a case after its study needs the index of its place.
  for (Case& each : cases) each.name = case_name(each.inputs.front());
  return found;
}

/// Unlike those of a folder or a manifest, listed cases may share a name if not a result.
void refuse_shared_outputs(std::vector<Case>& cases) {
  std::map<fs::path, Case*> writers;
  for (Case& each : cases) {
    const auto [first, is_new] =
        writers.try_emplace(real_path(each.path_of({.ending = ".npz"})), &each);
    if (is_new) continue;
    each.problem = first->second->problem = first->second->inputs.front().string() + " and " +
                                            each.inputs.front().string() +
                                            " would write one result, " + each.output.string();
  }
}

/// A TIFF stack's spacing file is written too, unless it is the scan's own.
std::vector<fs::path> files_of_image(const fs::path& image, const Case& each, ImageReader reader) {
  std::vector<fs::path> files = files_written_for(image);
  if (reader != ImageReader::kTiff3D || !is_tiff(image)) return files;
  const fs::path& scan = each.inputs.front();
  std::error_code absent;
  if (!is_tiff(scan) ||
      !fs::equivalent(spacing_file(image, false), spacing_file(scan, true), absent))
    files.push_back(spacing_file(image, false));
  return files;
}

void list_outputs(Case& each, ImageReader reader, const std::vector<OutputFile>& outputs) {
  each.mask_files = files_of_image(each.output, each, reader);
  for (const OutputFile& output : outputs) {
    const fs::path file = each.path_of(output);
    std::ranges::copy(files_of_image(file, each, reader), std::back_inserter(each.other_files));
    if (output.describes_mask) each.descriptions[file] = output.settings;
  }
}

/// Also finds each case's earlier labels. Throws OptionError if the options do not fit the cases.
void name_outputs(std::vector<Case>& cases, const ModelFolder& model, const BatchOptions& options,
                  const std::vector<OutputFile>& outputs) {
  if (options.cases.empty()) refuse_mistyped_ending(options);
  const bool single_file = writes_single_file(options);
  if (!single_file) refuse_file_name_as_folder(options.output);
  if (single_file && cases.size() > 1) {
    throw OptionError(options.input.string() + " holds " + std::to_string(cases.size()) +
                      " cases, so the output must be a folder, not " + options.output.string());
  }
  const fs::path& previous = options.previous_stage;
  const bool previous_folder = is_folder(previous);
  if (!previous.empty() && !previous_folder && (cases.size() > 1 || !is_present(previous))) {
    throw OptionError(previous.string() +
                      ": there is no such folder of results from the previous stage");
  }
  const std::string ending = mask_ending(model, options);
  for (Case& each : cases) {
    const std::string file_name = each.name + ending;
    if (!each.has_own_output)
      each.output = single_file ? options.output : options.output / file_name;
    each.has_own_output = each.has_own_output || single_file;
    each.previous_stage = previous_folder ? previous / file_name : previous;
    if (previous_folder && !is_present(each.previous_stage))
      each.previous_stage = previous / (each.name + model.file_ending);
    list_outputs(each, model.reader, outputs);
  }
  if (!options.cases.empty()) refuse_shared_outputs(cases);
}

void protect_inputs(const FoundInputs& found, const BatchOptions& options, OutputGuard& guard) {
  const auto protect = [&](const fs::path& input, const char* role) {
    if (input.empty()) return;
    for (const fs::path& file : files_of_input(place_of(input))) guard.protect(file, role);
    if (is_tiff(input) && is_file(spacing_file(input, false)))
      guard.protect(spacing_file(input, false), role);
    // A mask's spacing file in this place would outrank the scan's own spacing in later runs.
    if (is_store(input) || has_ome_ending(input))
      guard.protect(spacing_file(input, true), "the place for an input's spacing file");
  };
  protect(options.input, "an input");
  protect(options.postprocessing, "an input");
  protect(options.dicom_metadata, "an input");
  if (is_file(options.reorient)) protect(options.reorient, "an input");
  for (const Case& each : found.cases) {
    for (const fs::path& input : each.inputs) protect(input, "an input");
    protect(each.previous_stage, "an input");
  }
  for (const fs::path& file : found.named_files) protect(file, "named in the manifest");
}

/// The report is named by the caller, but must not take the place of any part's results.
void check_report(const std::vector<Case>& cases, const BatchOptions& options, OutputGuard guard) {
  if (!options.report.has_filename()) return;
  constexpr const char* kRole = "a result of this run";
  guard.protect(options.output, kRole);
  for (const Case& each : cases) {
    for (const auto* files : {&each.mask_files, &each.other_files}) {
      for (const fs::path& file : *files) {
        guard.protect(file, kRole);
        guard.protect(file.parent_path(), kRole);
      }
    }
  }
  guard.allow(options.report);
  const fs::path file = real_path(options.report).parent_path();  // It is written through a link.
  const std::string objection =
      guard.objection(file, is_present(file) ? Standing::kUnknown : Standing::kAbsent);
  if (!objection.empty()) throw OptionError("the report " + objection);
}

void refuse_unwritable_paths(Case& each, const OutputGuard& guard) {
  for (const auto* files : {&each.mask_files, &each.other_files}) {
    for (const fs::path& file : *files) {
      if (each.problem.empty()) each.problem = guard.objection_to_path(file);
    }
  }
}

/// Puts the array of a level in the place of each image's group.
void choose_level(Case& each, int level) {
  for (fs::path& input : each.inputs) {
    if (level == 0 || !each.problem.empty()) return;
    try {
      if (!is_store(input)) throw InputError("it is no OME-Zarr image, so it has no `level`");
      input = open_zarr_image(input, level).array;
    } catch (const InputError& error) {
      each.problem = input.string() + ": " + error.what();
    }
  }
}

void refuse_hidden_name(Case& each, const BatchOptions& options) {
  if (!each.problem.empty() || each.has_own_output || !each.name.starts_with('.') ||
      writes_single_file(options))
    return;
  each.problem = each.inputs.front().string() + ": its result would be a hidden file, since the " +
                 "case's name '" + each.name + "' starts with a dot; give it another name";
}

}  // namespace

fs::path Case::path_of(const OutputFile& file) const {
  const auto parts = parse_image_name(output);
  fs::path stem = output.parent_path() / (parts && has_own_output ? parts->stem : name);
  if (file.kind.empty()) return stem += file.ending;
  if (!has_own_output) return output.parent_path() / file.kind / (name + file.ending);
  if (is_slicer_segmentation(output)) stem.replace_extension();
  return stem += "_" + file.kind + file.ending;
}

bool continues_in_place(const BatchOptions& options) {
  std::error_code unreadable;
  return options.continue_prediction && fs::equivalent(options.input, options.output, unreadable);
}

FoundInputs find_inputs(const Dataset& dataset, const BatchOptions& options) {
  const fs::path& input = options.input;
  if (!parse_image_name(dataset.file_ending)) {
    throw OptionError("the model's file ending '" + dataset.file_ending + "' is none of " +
                      known_endings());
  }
  check_selectors(options.series, dataset.channel_names.size());
  FoundInputs found;
  if (reads_studies(options) || reads_folder(options)) {
    const std::string ending = options.format.empty() ? dataset.file_ending : asked_ending(options);
    found = reads_studies(options)
                ? cases_in_studies(input, options.series)
                : cases_in_folder(input, dataset, continues_in_place(options) ? ending : "");
    refuse_shared_names(found.cases);
    for (Case& each : found.cases) choose_level(each, options.level);
    return found;
  }
  if (!options.cases.empty()) {
    found = listed_cases(options);
  } else if (options.further_channels.empty() && is_manifest(input)) {
    found = read_manifest(input, dataset.channel_names, options.series);
    refuse_shared_names(found.cases);
  } else {
    found.cases = {single_case(options, dataset.channel_names.size())};
  }
  for (Case& each : found.cases) {
    if (each.problem.empty())
      each.problem = channel_order_problem(each.inputs, dataset.channel_names);
    refuse_hidden_name(each, options);
    choose_level(each, options.level);
  }
  return found;
}

CaseList find_cases(const ModelFolder& model, const BatchOptions& options,
                    const std::vector<OutputFile>& outputs,
                    const std::vector<fs::path>& model_files) {
  Dataset dataset = dataset_of(model);
  dataset.file_ending = model.file_ending;
  FoundInputs found = find_inputs(dataset, options);
  std::vector<Case>& cases = found.cases;
  name_outputs(cases, model, options, outputs);

  CaseList part{
      .notices = found.notices, .guard = OutputGuard(options.overwrite), .indexes = found.indexes};
  protect_inputs(found, options, part.guard);
  for (const fs::path& file : model_files) part.guard.protect(file, "part of a model");
  refuse<OptionError>(part.guard.objection_to_store_around(
      writes_single_file(options) ? fs::absolute(options.output).parent_path() : options.output));
  check_report(cases, options, part.guard);
  if (reads_folder(options))
    part.passed_over = passed_over_in(options.input, cases, options.output);
  for (const Case& each : cases) {
    if (options.overwrite && !each.has_own_output)
      part.masks_to_overwrite.push_back(each.output.filename());
  }
  for (size_t i = shares_blocks(options) ? 0 : options.part; i < cases.size(); i += options.parts) {
    Case& each = part.cases.emplace_back(std::move(cases[i]));
    refuse_unwritable_paths(each, part.guard);
    if (!each.has_own_output) continue;
    for (const fs::path& file : files_written_for(each.output)) part.guard.allow(file);
  }
  return part;
}

}  // namespace tileseg
