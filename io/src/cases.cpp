#include "cases.h"

#include <algorithm>
#include <climits>
#include <set>

#include "channel_names.h"
#include "formats/formats.h"
#include "input_folder.h"
#include "manifest.h"
#include "paths.h"
#include "results/case_outputs.h"
#include "scan_view.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// One scan's output with an ending like `.nii.zg` is more likely a slip than a new folder.
void refuse_mistyped_ending(const BatchOptions& options) {
  if (!word_ending(options.output).empty() && !is_folder(options.input) &&
      !is_manifest(options.input) && !is_folder(options.output) && !writes_single_file(options)) {
    throw OptionError(options.output.string() + ": its ending is none of " + known_endings() +
                      "; for a folder, end the name with /");
  }
}

/// The one case whose channels the options list.
Case single_case(const BatchOptions& options, size_t channels) {
  Case found{.name = case_name(options.input), .inputs = {options.input}};
  found.inputs.insert(found.inputs.end(), options.further_channels.begin(),
                      options.further_channels.end());
  if (found.inputs.size() > channels) {
    throw OptionError("the " + std::to_string(found.inputs.size()) +
                      " inputs are taken for the channels of one case, but the model takes " +
                      std::to_string(channels) +
                      "; for several cases, give a folder or a .csv manifest");
  }
  for (const fs::path& input : found.inputs) {
    if (!is_present(input)) throw InputError(input.string() + ": there is no such file or folder");
    if (!is_folder(input) && !parse_image_name(input) && !has_dicom_ending(input) &&
        !is_dicom_image(input)) {
      throw InputError(input.string() + ": it is no DICOM image, and its ending is none of " +
                       known_endings());
    }
  }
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

bool continues_in_place(const BatchOptions& options) {
  std::error_code unreadable;
  return options.continue_prediction && fs::equivalent(options.input, options.output, unreadable);
}

bool reads_folder(const BatchOptions& options) {
  return options.cases.empty() && options.further_channels.empty() && is_folder(options.input);
}

std::vector<Case> listed_cases(const std::vector<ListedCase>& listed) {
  std::vector<Case> cases;
  for (const auto& [inputs, output] : listed) {
    if (inputs.empty()) throw OptionError("a case in the list has no files");
    if (!output.empty() && !parse_image_name(output))
      throw OptionError(output.string() + ": its ending is none of " + known_endings());
    cases.push_back({.name = case_name(inputs.front()),
                     .inputs = inputs,
                     .output = output,
                     .has_own_output = !output.empty()});
  }
  return cases;
}

/// Unlike those of a folder or a manifest, listed cases may share a name if not a result.
void refuse_shared_outputs(std::vector<Case>& cases) {
  std::map<fs::path, Case*> writers;
  for (Case& each : cases) {
    const auto [first, is_new] = writers.try_emplace(real_path(each.beside_output(".npz")), &each);
    if (is_new) continue;
    each.problem = first->second->problem = first->second->inputs.front().string() + " and " +
                                            each.inputs.front().string() +
                                            " would write one result, " + each.output.string();
  }
}

/// With .npz and .pkl, if the options ask for them.
std::vector<fs::path> outputs_of(const Case& each, const BatchOptions& options) {
  std::vector<fs::path> outputs = files_written_for(each.output);
  for (const auto& [kind, extra] : each.extras)
    std::ranges::copy(files_written_for(extra), std::back_inserter(outputs));
  if (options.save_probabilities)
    outputs.insert(outputs.end(), {each.beside_output(".npz"), each.beside_output(".pkl")});
  return outputs;
}

std::set<fs::path> inputs_of(const std::vector<Case>& cases, const BatchOptions& options) {
  std::set<fs::path> inputs;
  const auto add = [&](const fs::path& input) {
    if (input.empty()) return;
    for (const fs::path& file : files_read_for(input)) inputs.insert(real_path(file));
    if (!is_tiff(input)) return;
    for (const bool numbered : {false, true}) {
      if (const fs::path spacing = spacing_file(input, numbered); is_file(spacing))
        inputs.insert(real_path(spacing));
    }
  };
  add(options.input);
  add(options.postprocessing);
  for (const Case& each : cases) {
    std::ranges::for_each(each.inputs, add);
    add(each.previous_stage);
  }
  return inputs;
}

/// Fails the cases whose result would replace a folder or a file that the batch reads, and refuses
/// a report that would replace one of either's files.
void protect_files(std::vector<Case>& cases, const BatchOptions& options) {
  const std::set<fs::path> inputs = inputs_of(cases, options);
  const fs::path report = options.report.has_filename() ? real_path(options.report) : fs::path();
  bool report_clashes = inputs.contains(report);
  for (Case& each : cases) {
    for (const fs::path& file : outputs_of(each, options)) {
      const fs::path real = real_path(file);
      report_clashes = report_clashes || real == report || real_path(real / "..") == report;
      if (!each.problem.empty()) continue;
      if (inputs.contains(real)) {
        each.problem =
            file.string() + " is an input and would be overwritten; choose another output";
      } else if (is_folder(file)) {
        each.problem = file.string() + " is a folder, so the result cannot be written there";
      } else if (file.filename().native().size() > NAME_MAX) {
        each.problem = file.string() + ": this name is too long for a file; shorten the case's";
      }
    }
  }
  if (report_clashes) {
    throw OptionError(options.report.string() +
                      " is an input or a result of this run; choose another name for the report");
  }
}

/// The cases of this part, of which those with results are done if the run continues another.
std::vector<Case> own_part(const std::vector<Case>& cases, const BatchOptions& options) {
  std::vector<Case> part;
  for (size_t i = options.part; i < cases.size(); i += options.parts) part.push_back(cases[i]);
  for (Case& each : part) {
    each.done = options.continue_prediction && each.problem.empty() &&
                std::ranges::all_of(outputs_of(each, options), is_file);
    if (!each.done && each.problem.empty() && continues_in_place(options) && is_file(each.output)) {
      each.problem = each.output.string() +
                     " lies among the inputs and may be a scan, so it is not replaced; remove it, "
                     "or choose another output";
    }
  }
  return part;
}

}  // namespace

fs::path Case::beside_output(const std::string& ending) const {
  const auto parts = parse_image_name(output);
  return output.parent_path() / ((parts ? parts->stem : name) + ending);
}

fs::path Case::extra_file(const ExtraOutput& extra, const BatchOptions& options) const {
  if (!has_own_output) return options.output / extra.kind / (name + extra.ending);
  fs::path file = beside_output("");
  if (is_slicer_segmentation(output)) file.replace_extension();
  file += "_" + extra.kind + extra.ending;
  return file;
}

bool writes_single_file(const BatchOptions& options) {
  return parse_image_name(options.output).has_value() && !is_folder(options.output);
}

std::vector<Case> find_inputs(const Dataset& dataset, const BatchOptions& options) {
  const fs::path& input = options.input;
  if (!parse_image_name(dataset.file_ending)) {
    throw OptionError("the model's file ending '" + dataset.file_ending + "' is none of " +
                      known_endings());
  }
  if (reads_folder(options)) return cases_in_folder(input, dataset, continues_in_place(options));
  std::vector<Case> cases;
  if (!options.cases.empty()) {
    cases = listed_cases(options.cases);
  } else if (options.further_channels.empty() && is_manifest(input)) {
    cases = read_manifest(input, dataset.channel_names);
    refuse_shared_names(cases);
  } else {
    cases = {single_case(options, dataset.channel_names.size())};
  }
  for (Case& each : cases) {
    if (each.problem.empty())
      each.problem = channel_order_problem(each.inputs, dataset.channel_names);
  }
  return cases;
}

std::vector<ListedCase> list_cases(const ModelFolder& model, const fs::path& input) {
  std::vector<ListedCase> listed;
  for (const Case& each : find_inputs(parse_dataset_json(model.dataset_json), {.input = input})) {
    if (!each.problem.empty()) throw InputError(each.problem);
    listed.push_back({each.inputs});
  }
  return listed;
}

std::vector<Case> find_cases(const ModelFolder& model, const BatchOptions& options,
                             const std::vector<ExtraOutput>& extras,
                             std::vector<fs::path>* passed_over) {
  Dataset dataset = parse_dataset_json(model.dataset_json);
  dataset.file_ending = model.file_ending;
  std::vector<Case> cases = find_inputs(dataset, options);
  if (options.cases.empty()) refuse_mistyped_ending(options);
  const bool single_file = writes_single_file(options);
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
  for (Case& each : cases) {
    const std::string file_name = each.name + model.file_ending;
    if (!each.has_own_output)
      each.output = single_file ? options.output : options.output / file_name;
    each.has_own_output = each.has_own_output || single_file;
    each.previous_stage = previous_folder ? previous / file_name : previous;
    for (const ExtraOutput& extra : extras)
      each.extras[extra.kind] = each.extra_file(extra, options);
  }
  if (!options.cases.empty()) refuse_shared_outputs(cases);
  protect_files(cases, options);
  if (passed_over != nullptr && reads_folder(options))
    *passed_over = passed_over_in(options.input, cases, options.output);
  return own_part(cases, options);
}

}  // namespace tileseg
