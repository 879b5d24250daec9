#include "results_folder.h"

#include <algorithm>
#include <utility>

#include "text.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

bool is_number(const std::string& text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

std::string without_leading_zeros(const std::string& number) {
  return number.substr(std::min(number.find_first_not_of('0'), number.size() - 1));
}

std::string listing(const std::vector<std::string>& names) {
  return names.empty() ? "none" : join(names);
}

/// What follows "fold_" in the name of a fold's folder; empty for any other name.
std::string fold_named(const std::string& name) {
  constexpr std::string_view kPrefix = "fold_";
  const std::string fold = name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : "";
  return is_number(fold) || fold == "all" ? fold : "";
}

std::string normal_fold(const std::string& fold) {
  return is_number(fold) ? without_leading_zeros(fold) : fold;
}

[[noreturn]] void fail_as_version_1(const fs::path& path) {
  throw ModelError(path.string() +
                   ": this is a model of nnU-Net v1, and tileseg runs those of nnU-Net v2 only; "
                   "run it with nnU-Net v1, or train it again with v2");
}

/// The model around a fold's folder, a checkpoint in one, or its plans.json.
std::optional<ModelLocation> model_around(const ModelFiles& files, const fs::path& path,
                                          LoadOptions options) {
  const fs::path part = spelled_out(path);
  const bool is_file = files.is_file(part);
  if (is_file && part.filename() == "plans.json") return ModelLocation{part.parent_path(), options};
  const fs::path fold_folder = is_file ? part.parent_path() : part;
  const std::string fold = fold_named(fold_folder.filename());
  if (fold.empty() || !files.is_file(fold_folder.parent_path() / "plans.json")) return std::nullopt;

  if (std::ranges::any_of(options.folds, [&](const auto& f) { return normal_fold(f) != fold; })) {
    throw ModelError(path.string() + ": this is fold " + fold + ", but the folds asked for are " +
                     join(options.folds) + "; name the model's folder instead");
  }
  options.folds = {fold};
  if (is_file) {
    if (options.checkpoint != LoadOptions().checkpoint && options.checkpoint != part.filename()) {
      throw ModelError(path.string() + ": the checkpoint asked for is " + options.checkpoint +
                       "; name the model's folder instead");
    }
    options.checkpoint = part.filename();
  }
  return ModelLocation{fold_folder.parent_path(), options};
}

struct Findings {
  std::vector<std::string> models;
  std::vector<std::string> version_1_models;
};

/// Predictions, ensembles and cross-validation results have a plans.json too, but no folds.
Findings models_below(const ModelFiles& files, const fs::path& top) {
  // nnUNet_results holds its models two levels down, and people zip the folders around it too.
  const int levels = files.is_zipped() ? 6 : 3;
  Findings found;
  std::vector<fs::path> folders{top};
  for (int level = 0; level < levels; ++level) {
    for (const fs::path& parent : std::exchange(folders, {})) {
      for (const std::string& name : files.subfolders(parent)) {
        const fs::path folder = parent / name;
        if (name.starts_with('.')) continue;
        if (files.is_file(folder / "plans.json") && !existing_folds(files, folder).empty()) {
          found.models.push_back(folder);
        } else if (files.is_file(folder / "plans.pkl")) {
          found.version_1_models.push_back(folder);
        } else {
          folders.push_back(folder);
        }
      }
    }
  }
  return found;
}

/// nnUNetv2_predict takes folds 0 to 4, and fails unless all of them have the checkpoint. A fold
/// without a folder is passed over here, since many models are published with fewer.
std::vector<std::string> default_folds(const fs::path& folder, const std::string& checkpoint,
                                       const std::vector<std::string>& existing,
                                       const std::vector<std::string>& trained) {
  std::vector<std::string> folds{"0", "1", "2", "3", "4"};
  std::erase_if(folds, [&](const auto& fold) { return std::ranges::count(existing, fold) == 0; });
  const auto unfinished = std::ranges::find_if(
      folds, [&](const auto& fold) { return std::ranges::count(trained, fold) == 0; });
  if (unfinished != folds.end()) {
    throw ModelError((folder / ("fold_" + *unfinished)).string() + " has no " + checkpoint +
                     ", so its training has not finished or the file was not copied; to predict "
                     "without it, name the folds with `folds`. Those that have the file: " +
                     join(trained, " "));
  }
  if (!folds.empty()) return folds;
  if (trained.back() == "all" || existing.size() == 1) return {trained.back()};
  throw ModelError(folder.string() + " has none of the folds 0 to 4, which are the default; name " +
                   "the folds with `folds`. Those that have " + checkpoint + ": " +
                   join(trained, " "));
}

}  // namespace

std::vector<fs::path> models_in(const ModelFiles& files, const fs::path& path) {
  const std::vector<std::string> models = models_below(files, path).models;
  return {models.begin(), models.end()};
}

std::string folder_name_of(const ModelName& name) {
  return name.trainer + "__" + name.plans + "__" + name.configuration;
}

void refuse_version_1(const ModelFiles& files, const fs::path& path) {
  if (files.is_file(path)) {
    const std::string name = path.filename();
    if (name == "plans.pkl" || name.ends_with(".model") || name.ends_with(".model.pkl")) {
      fail_as_version_1(path);
    }
  } else if (files.is_file(path / "plans.pkl") ||
             files.is_file(path / "model_final_checkpoint.model") ||
             files.is_file(path / "model_best.model")) {
    fail_as_version_1(path);
  }
}

ModelLocation locate_model(const ModelFiles& files, const fs::path& path,
                           const LoadOptions& options) {
  if (!files.is_folder(path) && !files.is_file(path)) {
    throw ModelError(path.string() + ": there is no such folder or file");
  }
  if (files.is_file(path / "plans.json")) return {path, options};
  refuse_version_1(files, path);
  if (const auto model = model_around(files, path, options)) return *model;
  if (files.is_file(path)) {
    throw ModelError(path.string() + ": this file is no model; a model is a folder, or a zip of " +
                     "one, with plans.json, dataset.json and fold_*/" + options.checkpoint);
  }

  const Findings found = models_below(files, path);
  if (found.models.size() == 1) return {found.models.front(), options};
  if (found.models.size() > 1) {
    throw ModelError(path.string() + " holds " + std::to_string(found.models.size()) +
                     " models; name one of these paths:\n  " + join(found.models, "\n  "));
  }
  if (!found.version_1_models.empty()) fail_as_version_1(found.version_1_models.front());
  throw ModelError(path.string() +
                   ": it has no plans.json, and no folder with one and with fold_* lies in it, so "
                   "it is no nnU-Net v2 model");
}

std::vector<std::string> existing_folds(const ModelFiles& files, const fs::path& folder) {
  std::vector<std::string> folds;
  for (const std::string& name : files.subfolders(folder)) {
    if (const std::string fold = fold_named(name); !fold.empty()) folds.push_back(fold);
  }
  std::ranges::stable_sort(
      folds, {}, [](const std::string& fold) { return std::pair(fold == "all", fold.size()); });
  return folds;
}

std::vector<std::string> choose_folds(const ModelFiles& files, const fs::path& folder,
                                      const LoadOptions& options) {
  const std::vector<std::string> existing = existing_folds(files, folder);
  std::vector<std::string> trained = existing;
  std::erase_if(trained, [&](const std::string& fold) {
    return !files.is_file(folder / ("fold_" + fold) / options.checkpoint);
  });
  if (trained.empty()) {
    throw ModelError(folder.string() + ": no fold_* folder in it holds " + options.checkpoint);
  }
  if (options.folds.empty()) return default_folds(folder, options.checkpoint, existing, trained);
  std::vector<std::string> folds;
  for (const std::string& fold : options.folds) {
    folds.push_back(normal_fold(fold));
    if (std::ranges::count(trained, folds.back()) == 0) {
      throw ModelError((folder / ("fold_" + fold) / options.checkpoint).string() +
                       " does not exist; the folds that have it: " + join(trained));
    }
  }
  return folds;
}

fs::path find_model_folder(const fs::path& results, const ModelName& name) {
  const ModelFiles files(results);
  const std::vector<std::string> datasets = files.subfolders(results);
  std::vector<std::string> matches = datasets;
  std::erase_if(matches, [&](const std::string& folder) {
    constexpr std::string_view kPrefix = "Dataset";
    if (!is_number(name.dataset) || !folder.starts_with(kPrefix)) return folder != name.dataset;
    const std::string number = folder.substr(kPrefix.size(), folder.find('_') - kPrefix.size());
    return !is_number(number) ||
           without_leading_zeros(number) != without_leading_zeros(name.dataset);
  });
  if (matches.size() != 1) {
    throw ModelError(results.string() + " has " + (matches.empty() ? "no" : "more than one") +
                     " dataset '" + name.dataset + "'; its datasets: " + listing(datasets));
  }
  const fs::path dataset = results / matches.front();
  if (name.configuration.empty()) return results / matches.front();
  const std::string model = folder_name_of(name);
  if (const auto models = files.subfolders(dataset); std::ranges::count(models, model) == 0) {
    throw ModelError(dataset.string() + " has no model " + model +
                     "; its models: " + listing(models));
  }
  return dataset / model;
}

}  // namespace tileseg
