// Loads a trained nnU-Net v2 folder as a Model. Nothing in the folder is executed unless
// LoadOptions::networks names it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tileseg/errors.h"
#include "tileseg/model.h"

namespace tileseg {
#pragma GCC visibility push(default)

struct DatasetFile;

/// nnU-Net's image readers. They differ in orientation, spacing and units, so a scan must be
/// read the way the model's training data was.
enum class ImageReader : uint8_t {
  kSimpleItk,
  kSimpleItkWithReorient,
  kNibabel,
  kNibabelWithReorient,
  kNaturalImage2D,
  kTiff3D,
};

struct LoadOptions {
  /// The folds, as numbers or "all". By default they are those of 0 to 4 that have a folder, or
  /// else fold_all.
  std::vector<std::string> folds;
  std::string checkpoint = "checkpoint_final.pth";
  /// Exported networks to run in place of the built-in layers, one for each fold: TorchScript files
  /// or AOTInductor packages. They are code, which each Predictor loads and runs.
  std::vector<std::filesystem::path> networks;
  /// Whether to run a model whose trainer is not known. The caller then vouches that the trainer
  /// left the network as the plans describe it.
  bool trust_trainer = false;
};

struct ModelFolder {
  Model model;
  ImageReader reader = ImageReader::kSimpleItk;
  std::string file_ending;  ///< The ending of the results, such as ".nii.gz".
  std::string configuration;
  std::string trainer;
  std::vector<std::string> folds;
  std::string previous_stage;  ///< The configuration that runs before a cascade, or else empty.
  std::string plans_json;      ///< The text of plans.json, which goes beside the results.
  std::string dataset_json;    ///< The text of dataset.json, which goes beside the results.
  std::vector<std::string> warnings;
  /// The absolute path of the folder with plans.json. It may lead through a zip as through a
  /// folder.
  std::filesystem::path path;
  std::string checkpoint;                       ///< The name of the checkpoint in each fold.
  std::vector<std::filesystem::path> networks;  ///< The absolute paths of LoadOptions::networks.
  /// dataset.json as it was parsed when the model was loaded. Read it through dataset_of().
  std::shared_ptr<const DatasetFile> parsed_dataset;
};

/// Loads the model in `folder`. The path may also be a folder or zip that holds one model, or lead
/// through a zip, as "models.zip/Dataset004_X/..." does. If it names one fold or checkpoint, only
/// that is used. Throws ModelError, with the file and the cause, for anything damaged or not built
/// in.
ModelFolder load_model_folder(const std::filesystem::path& folder, const LoadOptions& options = {});

/// Loads the stage before `cascade` from beside it, in its folder or zip. That model has the same
/// trainer and plans, and the configuration `previous_stage`. Throws ModelError, which says where
/// it looked.
ModelFolder load_previous_stage(const ModelFolder& cascade, const LoadOptions& options = {});

/// What a training program knows about its model without any files.
struct ModelDescription {
  std::string plans_json;    ///< The text of plans.json.
  std::string dataset_json;  ///< The text of dataset.json.
  std::string configuration;
  std::vector<int> mirror_axes;  ///< The patch's axes that may be mirrored. In 2D they are 0 and 1.
  std::string trainer;
};

/// Makes a model whose folds are `modules` (tensor.h), and which has no path. Throws ModelError.
ModelFolder assemble_model(const ModelDescription& description,
                           std::vector<std::shared_ptr<const Module>> modules);

/// Makes a model whose folds are `callbacks`, and which has no path. Throws ModelError.
ModelFolder assemble_callback_model(const ModelDescription& description,
                                    std::vector<CallbackNetwork> callbacks);

struct CheckpointHash {
  std::string fold;
  std::filesystem::path file;
  /// The digest as `sha256sum` prints it. A file in a zip is unpacked first.
  std::string sha256;
};

/// Returns the hash of each fold's checkpoint, and then of each exported network. It reads the
/// files again, as they are now. Throws ModelError.
std::vector<CheckpointHash> hash_checkpoints(const ModelFolder& model);

/// A model as `nnUNetv2_predict` names it.
struct ModelName {
  std::string dataset;  ///< The dataset's name, such as "Dataset004_Hippocampus", or its number.
  std::string configuration;
  std::string plans = "nnUNetPlans";
  std::string trainer = "nnUNetTrainer";
};

/// Finds the model's folder under `results`, which is `nnUNet_results` or an exported zip.
/// Without a configuration, it finds the dataset's folder. Throws ModelError.
std::filesystem::path find_model_folder(const std::filesystem::path& results,
                                        const ModelName& name);

#pragma GCC visibility pop
}  // namespace tileseg
