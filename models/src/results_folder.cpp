#include "results_folder.h"

#include <algorithm>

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

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

/// Sorted; none if the folder cannot be listed.
std::vector<std::string> subfolders(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
    if (entry.is_directory(unreadable)) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string listing(const std::vector<std::string>& names) {
  return names.empty() ? "none" : join(names);
}

}  // namespace

void require_model_folder(const fs::path& folder) {
  if (is_file(folder / "plans.json")) return;
  std::error_code unreadable;
  if (!fs::is_directory(folder, unreadable))
    throw ModelError(folder.string() + ": there is no such folder");
  std::vector<std::string> nearby;
  if (is_file(folder / ".." / "plans.json")) nearby.push_back((folder / "..").lexically_normal());
  for (const std::string& name : subfolders(folder)) {
    if (is_file(folder / name / "plans.json")) nearby.push_back(folder / name);
  }
  throw ModelError(folder.string() + ": it has no plans.json, so it is no nnU-Net v2 model folder" +
                   (nearby.empty() ? "" : "; did you mean " + join(nearby, " or ") + "?"));
}

std::vector<std::string> existing_folds(const fs::path& folder) {
  constexpr std::string_view kPrefix = "fold_";
  std::vector<std::string> folds;
  for (const std::string& name : subfolders(folder)) {
    const std::string fold = name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : "";
    if (is_number(fold) || fold == "all") folds.push_back(fold);
  }
  std::ranges::stable_sort(folds, {}, &std::string::size);
  return folds;
}

std::vector<std::string> choose_folds(const fs::path& folder, const LoadOptions& options) {
  std::vector<std::string> trained = existing_folds(folder);
  std::erase_if(trained, [&](const std::string& fold) {
    return !is_file(folder / ("fold_" + fold) / options.checkpoint);
  });
  if (trained.empty()) {
    throw ModelError(folder.string() + ": no fold_* folder in it holds " + options.checkpoint);
  }
  if (options.folds.empty()) {
    if (trained.size() > 1) std::erase(trained, "all");
    return trained;
  }
  std::vector<std::string> folds;
  for (const std::string& fold : options.folds) {
    folds.push_back(is_number(fold) ? without_leading_zeros(fold) : fold);
    if (std::ranges::count(trained, folds.back()) == 0) {
      throw ModelError((folder / ("fold_" + fold) / options.checkpoint).string() +
                       " does not exist; the folds that have it: " + join(trained));
    }
  }
  return folds;
}

fs::path find_model_folder(const fs::path& results, const ModelName& name) {
  const std::vector<std::string> datasets = subfolders(results);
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
  const std::string model = name.trainer + "__" + name.plans + "__" + name.configuration;
  if (const auto models = subfolders(dataset); std::ranges::count(models, model) == 0) {
    throw ModelError(dataset.string() + " has no model " + model +
                     "; its models: " + listing(models));
  }
  return dataset / model;
}

}  // namespace tileseg
