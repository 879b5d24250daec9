// The layout of nnU-Net's results: Dataset001_Name/trainer__plans__configuration/fold_0/.
#pragma once

#include "tileseg/model_folder.h"

namespace tileseg {

/// Throws ModelError unless the folder has a plans.json, pointing to the models near it.
void require_model_folder(const std::filesystem::path& folder);

/// The names after "fold_" of the folder's subfolders: numbers in ascending order, then "all".
std::vector<std::string> existing_folds(const std::filesystem::path& folder);

/// The folds that `options` asks for, each of which has the checkpoint. Throws ModelError.
std::vector<std::string> choose_folds(const std::filesystem::path& folder,
                                      const LoadOptions& options);

}  // namespace tileseg
