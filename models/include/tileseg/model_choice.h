// What nnUNetv2_find_best_configuration chose for a dataset, and left beside its models.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tileseg {
#pragma GCC visibility push(default)

/// The part of an inference_information.json that is there to be run. An export may have left out
/// models, folds or the postprocessing, and a warning then says so.
struct ModelChoice {
  std::filesystem::path file;                 ///< The inference_information.json.
  std::vector<std::filesystem::path> models;  ///< One model's folder, or those of an ensemble.
  std::vector<std::string> folds;             ///< If this is empty, the usual folds are to run.
  std::filesystem::path postprocessing;       ///< The postprocessing.pkl. It may be empty.
  std::vector<std::string> warnings;
  /// Whether the chosen models are absent, so that `models` holds the dataset's only one instead.
  bool is_substitute = false;
};

/// Reads the choice for a dataset. `path` is its folder, its inference_information.json, or a
/// folder or zip that holds no other dataset's models. The result is empty for any other path, such
/// as a model's own, and if nothing was chosen. Throws ModelError.
std::optional<ModelChoice> find_model_choice(const std::filesystem::path& path);

/// Returns the folder with plans.json and dataset.json for any path that load_task() takes. No
/// weights are read. Throws ModelError.
std::filesystem::path locate_model_folder(const std::filesystem::path& path);

/// Lists the postprocessing.pkl files that nnU-Net found for a model, or for the ensemble of
/// exactly these models. Throws ModelError for a damaged zip.
std::vector<std::filesystem::path> find_postprocessing_files(
    const std::vector<std::filesystem::path>& model_folders);

#pragma GCC visibility pop
}  // namespace tileseg
