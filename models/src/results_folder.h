// The layout of nnU-Net's results: Dataset001_Name/trainer__plans__configuration/fold_0/.
#pragma once

#include "model_files.h"
#include "tileseg/model_folder.h"

namespace tileseg {

struct ModelLocation {
  std::filesystem::path folder;  ///< It has a plans.json.
  LoadOptions options;           ///< With the fold and the checkpoint that the path named.
};

/// The model that `path` is, is a part of, or is the only one to hold. Throws ModelError, listing
/// the models if there are several.
ModelLocation locate_model(const ModelFiles& files, const std::filesystem::path& path,
                           const LoadOptions& options);

/// The folders of the models that lie below `path`, without `path` itself.
std::vector<std::filesystem::path> models_in(const ModelFiles& files,
                                             const std::filesystem::path& path);

/// The name of a model's folder: trainer__plans__configuration.
std::string folder_name_of(const ModelName& name);

/// Throws ModelError if `path` is, or is a part of, a model of nnU-Net v1.
void refuse_version_1(const ModelFiles& files, const std::filesystem::path& path);

/// The names after "fold_" of the folder's subfolders: numbers in ascending order, then "all".
std::vector<std::string> existing_folds(const ModelFiles& files,
                                        const std::filesystem::path& folder);

/// The folds that `options` asks for, each of which has the checkpoint. Throws ModelError.
std::vector<std::string> choose_folds(const ModelFiles& files, const std::filesystem::path& folder,
                                      const LoadOptions& options);

}  // namespace tileseg
