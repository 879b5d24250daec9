#include "tileseg/model_choice.h"

#include <algorithm>
#include <set>

#include "json_field.h"
#include "results_folder.h"
#include "text.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr const char* kChoiceFile = "inference_information.json";
constexpr const char* kStepsFile = "postprocessing.pkl";
constexpr const char* kCrossValidation = "crossval_results_folds_";

/// Returns the folder of the only dataset whose models lie in `path`, or an empty path.
fs::path only_dataset_in(const ModelFiles& files, const fs::path& path) {
  if (path.filename() == kChoiceFile) return spelled_out(path).parent_path();
  if (!files.is_folder(path) || files.is_file(path / "plans.json")) return {};
  if (files.is_file(path / kChoiceFile)) return path;
  std::set<fs::path> datasets;
  for (const fs::path& model : models_in(files, path)) datasets.insert(model.parent_path());
  return datasets.size() == 1 ? *datasets.begin() : fs::path();
}

std::vector<std::string> chosen_folder_names(const Field& information) {
  const Field selected = information["best_model_or_ensemble"]["selected_model_or_models"];
  std::vector<std::string> names;
  for (const Field& model : selected.items()) {
    names.push_back(folder_name_of({.configuration = model["configuration"].text(),
                                    .plans = model["plans_identifier"].text(),
                                    .trainer = model["trainer"].text()}));
    if (names.back().find('/') != std::string::npos) model.fail("a name cannot hold a slash");
  }
  if (names.empty()) selected.fail("it names no model");
  return names;
}

/// How the name of the folder with these models' postprocessing starts. Its folds follow.
std::string ensemble_prefix(const std::vector<std::string>& names) {
  return "ensemble___" + join(names, "___") + "___";
}

/// The file's own path to the postprocessing leads through the machine that trained the models, so
/// the place is worked out again from the names and the folds.
fs::path postprocessing_of(const fs::path& dataset, const std::vector<std::string>& names,
                           const std::vector<std::string>& folds) {
  const fs::path folder = names.size() == 1
                              ? dataset / names.front() / (kCrossValidation + join(folds, "_"))
                              : dataset / "ensembles" / (ensemble_prefix(names) + join(folds, "_"));
  return folder / kStepsFile;
}

void keep_exported_folds(const ModelFiles& files, ModelChoice& choice) {
  const std::vector<std::string> chosen = choice.folds;
  for (const fs::path& model : choice.models) {
    const std::vector<std::string> existing = existing_folds(files, model);
    std::erase_if(choice.folds,
                  [&](const std::string& fold) { return std::ranges::count(existing, fold) == 0; });
  }
  if (choice.folds == chosen) return;
  choice.warnings.push_back(choice.file.string() + " names the folds " + join(chosen, " ") +
                            ", but not all of them are there");
}

ModelChoice with_only_model(const ModelFiles& files, const fs::path& file,
                            const std::string& absent) {
  const std::vector<fs::path> models = models_in(files, file.parent_path());
  const std::string problem = file.string() + " names " + absent + ", which is not there";
  if (models.size() != 1) {
    throw ModelError(problem + (models.empty() ? "" : "; name one or more of these paths:\n  ") +
                     join(models, "\n  "));
  }
  return {.file = file,
          .models = models,
          .warnings = {problem + ", so the only model, " + models.front().filename().string() +
                       ", is used instead"},
          .is_substitute = true};
}

}  // namespace

std::optional<ModelChoice> find_model_choice(const fs::path& path) {
  const ModelFiles files(path);
  const fs::path dataset = only_dataset_in(files, path);
  ModelChoice choice{.file = dataset / kChoiceFile};
  if (dataset.empty() || !files.is_file(choice.file)) return std::nullopt;
  const Field information = Field::parse(files.read_json(choice.file), choice.file);
  const std::vector<std::string> names = chosen_folder_names(information);
  for (const std::string& name : names) {
    choice.models.push_back(dataset / name);
    if (!files.is_file(dataset / name / "plans.json"))
      return with_only_model(files, choice.file, name);
  }
  constexpr int64_t kHighestFold = 1'000'000;
  for (const Field& fold : information["folds"].items()) {
    const bool is_all = fold.is_text() && fold.text() == "all";
    choice.folds.push_back(is_all ? "all" : std::to_string(fold.integer(0, kHighestFold)));
  }
  const fs::path steps = postprocessing_of(dataset, names, choice.folds);
  if (files.is_file(steps)) {
    choice.postprocessing = steps;
  } else {
    choice.warnings.push_back(steps.string() +
                              " is not there, so the postprocessing that nnU-Net chose is unknown");
  }
  keep_exported_folds(files, choice);
  return choice;
}

fs::path locate_model_folder(const fs::path& path) {
  if (const auto choice = find_model_choice(path)) return choice->models.front();
  return locate_model(ModelFiles(path), path, {}).folder;
}

std::vector<fs::path> find_postprocessing_files(const std::vector<fs::path>& model_folders) {
  if (model_folders.empty() || model_folders.front().empty()) return {};
  const fs::path& first = model_folders.front();
  const ModelFiles files(first);
  std::vector<fs::path> found;
  const auto look_in = [&](const fs::path& parent, const std::string& prefix) {
    for (const std::string& name : files.subfolders(parent)) {
      if (name.starts_with(prefix)) found.push_back(parent / name / kStepsFile);
    }
  };
  if (model_folders.size() == 1) {
    look_in(first, kCrossValidation);
    found.push_back(first / kStepsFile);
  } else if (model_folders.size() == 2) {  // nnU-Net tries only pairs.
    const std::string one = first.filename();
    const std::string other = model_folders.back().filename();
    look_in(first.parent_path() / "ensembles", ensemble_prefix({one, other}));
    look_in(first.parent_path() / "ensembles", ensemble_prefix({other, one}));
  }
  std::erase_if(found, [&](const fs::path& file) { return !files.is_file(file); });
  return found;
}

}  // namespace tileseg
