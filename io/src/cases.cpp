#include "cases.h"

#include <algorithm>
#include <set>

#include "formats/formats.h"
#include "input_folder.h"
#include "manifest.h"
#include "paths.h"
#include "scan_geometry.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// One scan's output with an ending like `.nii.zg` is more likely a slip than a new folder.
void refuse_mistyped_ending(const BatchOptions& options) {
  const std::string ending = options.output.extension();
  if (ending.size() > 1 && std::isalpha(static_cast<unsigned char>(ending[1])) != 0 &&
      !is_folder(options.input) && !is_manifest(options.input) && !is_folder(options.output) &&
      !writes_single_file(options)) {
    throw OptionError(options.output.string() + ": its ending is none of " + known_endings() +
                      "; for a folder, end the name with /");
  }
}

/// The one case whose channels the options list.
Case listed_case(const BatchOptions& options, size_t channels) {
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

std::vector<Case> find_inputs(const ModelFolder& model, const BatchOptions& options) {
  const fs::path& input = options.input;
  if (!parse_image_name(model.file_ending)) {
    throw OptionError("the model's file ending '" + model.file_ending + "' is none of " +
                      known_endings());
  }
  if (options.further_channels.empty() && is_folder(input)) {
    std::error_code unreadable;
    return cases_in_folder(
        input, model,
        options.continue_prediction && fs::equivalent(input, options.output, unreadable));
  }
  if (options.further_channels.empty() && is_manifest(input)) {
    std::vector<Case> cases = read_manifest(input, model);
    refuse_shared_names(cases);
    return cases;
  }
  return {listed_case(options, model.model.pipeline().channels.size())};
}

void check_previous_stage(const ModelFolder& model, const BatchOptions& options, size_t cases) {
  const fs::path& given = options.previous_stage;
  if (model.previous_stage.empty() != given.empty()) {
    throw OptionError(given.empty()
                          ? "the model is a cascade: predict with its '" + model.previous_stage +
                                "' stage first, and pass the results as -prev_stage_predictions"
                          : "the model is no cascade, so it takes no -prev_stage_predictions");
  }
  if (!given.empty() && !is_folder(given) && (cases > 1 || !is_present(given))) {
    throw OptionError(given.string() +
                      ": there is no such folder of results from the previous stage");
  }
}

/// Fails the cases whose result would replace a file that the batch reads.
void protect_inputs(std::vector<Case>& cases) {
  const auto resolved = [](const fs::path& path) {
    std::error_code unreadable;
    const fs::path real = fs::weakly_canonical(fs::absolute(path), unreadable);
    return unreadable ? path : real;
  };
  std::set<fs::path> inputs;
  const auto add = [&](const fs::path& input) {
    for (const fs::path& file : files_read_for(input)) inputs.insert(resolved(file));
  };
  for (const Case& each : cases) {
    std::ranges::for_each(each.inputs, add);
    if (!each.previous_stage.empty()) add(each.previous_stage);
  }
  for (Case& each : cases) {
    for (const fs::path& file : files_written_for(each.output)) {
      if (each.problem.empty() && inputs.contains(resolved(file)))
        each.problem =
            file.string() + " is an input and would be overwritten; choose another output";
    }
  }
}

}  // namespace

fs::path Case::beside_output(const std::string& ending) const {
  const auto parts = parse_image_name(output);
  return output.parent_path() / ((parts ? parts->stem : name) + ending);
}

bool writes_single_file(const BatchOptions& options) {
  return parse_image_name(options.output).has_value() && !is_folder(options.output);
}

std::vector<Case> find_cases(const ModelFolder& model, const BatchOptions& options) {
  check_reorient(model.reader, options.reorient);
  std::vector<Case> cases = find_inputs(model, options);
  refuse_mistyped_ending(options);
  check_previous_stage(model, options, cases.size());
  const bool single_file = writes_single_file(options);
  if (single_file && cases.size() > 1) {
    throw OptionError(options.input.string() + " holds " + std::to_string(cases.size()) +
                      " cases, so the output must be a folder, not " + options.output.string());
  }
  const bool previous_folder = is_folder(options.previous_stage);
  for (Case& each : cases) {
    const std::string file_name = each.name + model.file_ending;
    each.output = single_file ? options.output : options.output / file_name;
    each.previous_stage =
        previous_folder ? options.previous_stage / file_name : options.previous_stage;
  }
  protect_inputs(cases);
  std::vector<Case> part;
  for (size_t i = options.part; i < cases.size(); i += options.parts) part.push_back(cases[i]);
  for (Case& each : part) {
    each.done = options.continue_prediction && each.problem.empty() && is_file(each.output) &&
                (!options.save_probabilities || is_file(each.beside_output(".npz")));
  }
  return part;
}

}  // namespace tileseg
