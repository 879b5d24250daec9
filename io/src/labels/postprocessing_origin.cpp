// A postprocessing.pkl does not say which dataset it was found for. Its labels and the files around
// it do, and another dataset's steps would delete pieces of the wrong structures.
#include <algorithm>
#include <set>

#include "files/paths.h"
#include "labels/same_labels.h"
#include "model_files.h"
#include "tileseg/postprocessing.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

using LabelSet = std::set<uint16_t>;

LabelSet as_set(const std::vector<uint16_t>& labels) { return {labels.begin(), labels.end()}; }

std::string listed(const std::vector<uint16_t>& labels, const char* separator = ", ") {
  std::string text;
  for (const uint16_t label : labels)
    text += (text.empty() ? "" : separator) + std::to_string(label);
  return text;
}

std::string listed(const std::vector<Structure>& structures) {
  std::string text;
  for (const Structure& each : structures)
    text += (text.empty() ? "" : ", ") + listed(each.values, "+") + " " + each.name;
  return text;
}

[[noreturn]] void refuse(const fs::path& file, const std::string& evidence,
                         const std::string& otherwise = {}) {
  throw ModelError(file.string() + " is another dataset's: " + evidence +
                   ". Use the file that nnUNetv2_find_best_configuration wrote for this model" +
                   otherwise);
}

/// The folder with the dataset.json and plans.json that go with `file`; empty if there is none.
/// An exported zip keeps those only in the models' own folders.
fs::path folder_of_origin(const fs::path& file) {
  const ModelFiles files(real_path(file).parent_path());
  fs::path folder = real_path(file).parent_path().parent_path();  // real_path ends in a slash
  if (files.is_file(folder / "dataset.json")) return folder;
  const std::string name = folder.filename();
  constexpr std::string_view kEnsemble = "ensemble___";
  if (name.starts_with("crossval_results_folds_")) {
    folder = folder.parent_path();
  } else if (name.starts_with(kEnsemble)) {
    const std::string members = name.substr(kEnsemble.size());
    folder = folder.parent_path().parent_path() / members.substr(0, members.find("___"));
  }
  return files.is_file(folder / "dataset.json") ? folder : fs::path();
}

void require_same_origin(const fs::path& file, const fs::path& origin, const Dataset& dataset,
                         const std::string& dataset_name) {
  const std::string otherwise = "; to apply this one on purpose, copy it to a folder of its own";
  const Dataset theirs = read_dataset_json(origin / "dataset.json").dataset;
  if (!have_same_labels(theirs, dataset)) {
    refuse(file,
           (origin / "dataset.json").string() + " has the labels " + listed(theirs.structures) +
               ", but the masks have " + listed(dataset.structures),
           otherwise);
  }
  const fs::path plans = origin / "plans.json";
  if (dataset_name.empty() || !ModelFiles(plans).is_file(plans)) return;
  const std::string name = parse_dataset_name(read_plans_json(plans), plans);
  if (!name.empty() && name != dataset_name) {
    refuse(file, plans.string() + " is of " + name + ", but the masks are of " + dataset_name,
           otherwise);
  }
}

void require_labels_of(const Dataset& dataset, const fs::path& file,
                       const std::vector<KeepLargestStep>& steps) {
  LabelSet known = as_set(dataset.foreground_labels);
  known.insert(dataset.region_labels.begin(), dataset.region_labels.end());
  known.insert({0, dataset.ignore_label.value_or(0)});
  for (const KeepLargestStep& step : steps) {
    for (const uint16_t label : step.labels) {
      if (known.contains(label)) continue;
      refuse(file, "it has a step for label " + std::to_string(label) + ", but the masks have " +
                       listed(dataset.structures));
    }
  }
}

/// Where nnU-Net's first step joins labels, they are the whole foreground or a region.
void require_fitting_first_step(const Dataset& dataset, const fs::path& file,
                                const KeepLargestStep& step) {
  const LabelSet joined = as_set(step.labels);
  if (joined.size() < 2 || joined == as_set(dataset.foreground_labels) ||
      std::ranges::any_of(dataset.structures,
                          [&](const Structure& each) { return as_set(each.values) == joined; })) {
    return;
  }
  refuse(file,
         "its first step joins the labels " + listed(step.labels) +
             ", which are neither the whole foreground nor a region of masks with " +
             listed(dataset.structures),
         "; if this one was written for the dataset by hand, put the dataset.json beside it");
}

}  // namespace

Postprocessing Postprocessing::load(const fs::path& file, const Dataset& dataset,
                                    const std::string& dataset_name) {
  Postprocessing loaded = load(file);
  const std::vector<KeepLargestStep>& steps = loaded.steps();
  require_labels_of(dataset, file, steps);
  if (const fs::path origin = folder_of_origin(file); !origin.empty()) {
    require_same_origin(file, origin, dataset, dataset_name);
  } else if (!steps.empty()) {
    require_fitting_first_step(dataset, file, steps.front());
  }
  return loaded;
}

Postprocessing Postprocessing::for_model(const ModelFolder& model, const fs::path& file,
                                         bool keep_largest_pieces) {
  if (file.empty()) return keep_largest_pieces ? keep_largest(dataset_of(model)) : Postprocessing();
  if (keep_largest_pieces)
    throw OptionError("`keep_largest` and `postprocessing` exclude each other");
  return load(file, dataset_of(model), parse_dataset_name(model.plans_json));
}

}  // namespace tileseg
