#include "tileseg/option_table.h"

#include <algorithm>

namespace tileseg {
namespace {

constexpr std::string_view kFiles = "Files";
constexpr std::string_view kModel = "Model";
constexpr std::string_view kResults = "Results";
constexpr std::string_view kPrediction = "Prediction";
constexpr std::string_view kHardware = "Hardware";

// Each row gives the name and field, the flag and its value, the help's group and text, and the
// report's key.
// clang-format off
constexpr auto kBatchOptions = std::to_array<BatchOption>({
    {"previous_stage", &BatchOptions::previous_stage, "-prev_stage_predictions", "PATH",
     kFiles, "Give a cascade the masks of its previous stage", "prev_stage_predictions"},
    {"reorient", &BatchOptions::reorient, "--reorient", "CODE",
     kFiles, "The axes of the training files: a code such as RAS, one of the files, or none",
     "reorient"},
    {"any_modality", &BatchOptions::any_modality, "--any_modality", "",
     kFiles, "Run DICOM series of another modality than the model's", "any_modality"},
    {"series", &BatchOptions::series, "--series", "WHICH",
     kFiles, "Each channel's DICOM series: a number, UID, modality or description", "series"},
    {"resample_channels", &BatchOptions::resample_channels, "--resample_channels", "",
     kFiles, "Resample channels to the first, even without a frame of reference",
     "resample_channels"},
    {"level", &BatchOptions::level, "--level", "INT",
     kFiles, "The pyramid level of OME-Zarr scans (default: 0, the finest)", "level"},
    {"continue_prediction", &BatchOptions::continue_prediction, "--continue_prediction", "",
     kFiles, "Skip the cases whose results exist and match this run", "continue_prediction"},
    {"overwrite", &BatchOptions::overwrite, "--overwrite", "",
     kFiles, "Replace files that were edited or are not tileseg's", "overwrite"},
    {"num_parts", &BatchOptions::parts, "-num_parts", "INT",
     kFiles, "Split the cases, or one volume, between this many runs", "num_parts", /*lowest=*/1},
    {"part_id", &BatchOptions::part, "-part_id", "INT",
     kFiles, "Run this part of the cases, counted from 0", "part_id"},
    {"format", &BatchOptions::format, "--format", "ENDING",
     kResults, "The masks' format in a folder, such as seg.nrrd (default: the model's)", "format"},
    {"postprocessing", &BatchOptions::postprocessing, "--postprocessing", "FILE",
     kResults, "Apply nnU-Net's postprocessing.pkl to the masks", "postprocessing"},
    {"keep_largest", &BatchOptions::keep_largest, "--keep_largest", "",
     kResults, "Keep only the largest piece of each label", "keep_largest",
     /*lowest=*/0, /*excludes=*/"postprocessing"},
    {"preview", &BatchOptions::preview, "--preview", "",
     kResults, "Write a PNG picture of each mask over its scan", "preview"},
    {"statistics", &BatchOptions::statistics, "--statistics", "",
     kResults, "Write each label's volume and mean intensity as CSV", "statistics"},
    {"dicom_seg", &BatchOptions::dicom_seg, "--dicom_seg", "",
     kResults, "Write each mask of a DICOM scan as a DICOM SEG too", "dicom_seg"},
    {"dicom_rtstruct", &BatchOptions::dicom_rtstruct, "--dicom_rtstruct", "",
     kResults, "Write each mask of a DICOM scan as an RTSTRUCT too", "dicom_rtstruct"},
    {"dicom_metadata", &BatchOptions::dicom_metadata, "--dicom_metadata", "FILE",
     kResults, "Take their names, colours and codes from a dcmqi-style JSON file",
     "dicom_metadata"},
    {"save_uncertainty", &BatchOptions::save_uncertainty, "--save_uncertainty", "",
     kResults, "Write images of the entropy and the folds' disagreement", "save_uncertainty"},
    {"probability_maps", &BatchOptions::probability_maps, "--probability_maps", "NAME",
     kResults, "Write the probabilities of these labels as images", "probability_maps"},
    {"save_probabilities", &BatchOptions::save_probabilities, "--save_probabilities", "",
     kResults, "Write all probabilities as nnU-Net's .npz and .pkl files", "save_probabilities"},
    {"probability_store", &BatchOptions::probability_store, "--probability_store", "",
     kResults, "Write all probabilities as a compact OME-Zarr store", "probability_store",
     /*lowest=*/0, /*excludes=*/"save_probabilities"},
    {"report", &BatchOptions::report, "--report", "FILE",
     kResults, "Record the run as JSON, in a file or in a FOLDER/"},
    {"memory_limit", &BatchOptions::memory_limit, "--memory_limit", "SIZE",
     kHardware, "The most memory to use, such as 2.5GB (default: all there is)",
     "memory_limit_bytes"},
    {"block_size", &BatchOptions::block_size, "--block_size", "INT",
     kHardware, "Run in blocks of at most this side (default: only if memory is short)",
     "block_size"},
    {"readers", &BatchOptions::readers, "-npp", "INT",
     kHardware, "How many cases are read ahead of the network (default: 1)", "",
     /*lowest=*/0, /*excludes=*/"", "nnUNet_npp"},
    {"writers", &BatchOptions::writers, "-nps", "INT",
     kHardware, "How many cases are written behind the network (default: 1)", "",
     /*lowest=*/0, /*excludes=*/"", "nnUNet_nps"},
});

constexpr auto kLoadOptions = std::to_array<LoadOption>({
    {"folds", &LoadOptions::folds, "-f", "FOLD",
     kModel, "The folds: numbers, or all (default: those of 0 to 4 that exist)"},
    {"checkpoint", &LoadOptions::checkpoint, "-chk", "FILE",
     kModel, "The checkpoint in each fold (default: checkpoint_final.pth)"},
    {"trust_trainer", &LoadOptions::trust_trainer, "--trust_trainer", "",
     kModel, "Vouch that an unknown trainer left the network as planned"},
    {"networks", &LoadOptions::networks, "--network", "FILE",
     kModel, "Run these exported networks, one for each fold"},
});

constexpr auto kPredictorOptions = std::to_array<PredictorOption>({
    {"step_size", &PredictorOptions::step_size, "-step_size", "FLOAT",
     kPrediction, "The step between tiles, as a share of the patch (default: 0.5)", "step_size"},
    {"mirror", &PredictorOptions::mirror, "--disable_tta", "",
     kPrediction, "Do not mirror tiles: up to 8 times faster, and slightly less accurate",
     "mirror"},
    {"passes", &PredictorOptions::passes, "--passes", "N|auto",
     kPrediction, "Give each tile only N of the folds x mirrors, or stop once it has settled",
     "passes"},
    {"gaussian", &PredictorOptions::gaussian, "", "",
     kPrediction, "Weight the centre of a tile more than its edges", "gaussian"},
    {"fp16_corners", &PredictorOptions::fp16_corners, "", "",
     kPrediction, "Round the logits in a scan's corners as nnU-Net's fp16 sums do", "fp16_corners"},
    {"precision", &PredictorOptions::precision, "--precision", "NAME",
     kHardware, "The network's arithmetic: auto (fp16 on a GPU), fp16 or fp32", "precision"},
    {"backend", &PredictorOptions::backend, "--backend", "NAME",
     kHardware, "The kernels: auto, tuned, or aten (plain LibTorch, the reference)", "backend"},
    {"instruction_set", &PredictorOptions::instruction_set, "--instruction_set", "NAME",
     kHardware, "The tuned CPU kernels' instructions: auto, avx512, avx2 or portable"},
    {"memory_policy", &PredictorOptions::memory_policy, "--memory_policy", "NAME",
     kHardware, "Where logits are summed: auto, device or host", "memory_policy"},
    {"device_memory_limit", &PredictorOptions::device_memory_limit, "--device_memory_limit", "SIZE",
     kHardware, "The most memory to use on each GPU (default: all there is)",
     "device_memory_limit_bytes"},
});
// clang-format on

std::string named(std::string_view name) { return "`" + std::string(name) + "`"; }

bool is_set(const BatchOptions& options, const BatchOption& option) {
  return std::visit([&](auto field) { return options.*field != BatchOptions().*field; },
                    option.field);
}

void check_option(const BatchOptions& options, const BatchOption& option) {
  const auto check_range = [&]<class Value>(Value BatchOptions::* field) {
    if constexpr (std::is_same_v<Value, int> || std::is_same_v<Value, int64_t>) {
      if (options.*field >= option.lowest) return;
      throw OptionError(named(option.name) + " must be at least " + std::to_string(option.lowest) +
                        ", but is " + std::to_string(options.*field));
    }
  };
  std::visit(check_range, option.field);
  if (!option.excludes.empty() && is_set(options, option) &&
      is_set(options, *std::ranges::find(kBatchOptions, option.excludes, &BatchOption::name))) {
    throw OptionError(named(option.name) + " and " + named(option.excludes) +
                      " exclude each other");
  }
}

}  // namespace

std::span<const BatchOption> batch_option_table() { return kBatchOptions; }
std::span<const LoadOption> load_option_table() { return kLoadOptions; }
std::span<const PredictorOption> predictor_option_table() { return kPredictorOptions; }

void BatchOptions::check() const {
  if ((input.empty() && cases.empty()) || output.empty())
    throw OptionError("the input and the output must be named");
  if (!input.empty() && !cases.empty())
    throw OptionError("a batch takes either an input or a list of cases");
  for (const BatchOption& option : kBatchOptions) check_option(*this, option);
  if (!dicom_metadata.empty() && !dicom_seg && !dicom_rtstruct)
    throw OptionError("`dicom_metadata` needs `dicom_seg` or `dicom_rtstruct`");
  if (part >= parts) {
    throw OptionError("parts count from 0, so there is no part " + std::to_string(part) + " of " +
                      std::to_string(parts));
  }
}

}  // namespace tileseg
