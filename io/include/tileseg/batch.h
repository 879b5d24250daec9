// Folders of scans in, folders of results out, with nnU-Net's names for both.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tileseg/model_set.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// A case that the caller names.
struct ListedCase {
  std::vector<std::filesystem::path> inputs;  ///< By channel.
  /// The mask, beside which its other results lie. If empty, all go to the output folder.
  std::filesystem::path output;
};

/// The cases of a folder or a manifest, in order of their names and without outputs. Throws
/// InputError, also if a single one's files are unclear.
std::vector<ListedCase> list_cases(const ModelFolder& model, const std::filesystem::path& input);

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields' order is part of the API.
struct BatchOptions {
  /// A folder of `case_0000.nii.gz`, `case_0001.nii.gz`..., a manifest, or one scan.
  std::filesystem::path input;
  /// If `input` is the file of a case's first channel, those of the others, in order.
  std::vector<std::filesystem::path> further_channels;
  /// A folder or, for one case, a file with an image ending.
  std::filesystem::path output;
  /// For a cascade, the folder (for one case, also the file) of the previous stage's labels.
  std::filesystem::path previous_stage;
  /// How the training files were stored: a code such as "RAS", or the path of one of them. Scans
  /// are turned to that where the model needs it. If empty, it is taken from the model's validation
  /// masks; with "none", scans run as stored, as in nnU-Net.
  std::string reorient;
  /// Also write `case.npz` and `case.pkl`, for nnU-Net's ensembler.
  bool save_probabilities = false;
  /// Also write images of the entropy and, with several folds, of their disagreement.
  bool save_uncertainty = false;
  /// Also write an image of the probabilities of each of these classes or regions, by name.
  std::vector<std::string> probability_maps;
  bool preview = false;     ///< Also write a picture of each result,
  bool statistics = false;  ///< and a table of its labels' volumes and mean intensities.
  /// If not empty, nnU-Net's postprocessing.pkl, which is applied to the masks.
  std::filesystem::path postprocessing;
  /// Instead, apply Postprocessing::keep_largest.
  bool keep_largest = false;
  /// If not empty, the JSON file that records the run, also one that was stopped. With a slash at
  /// its end, a folder in which each part and each attempt gets a file of its own, from its start.
  std::filesystem::path report;
  /// Skip the cases whose results exist, unless their records show other weights, settings or
  /// inputs.
  bool continue_prediction = false;
  /// Of the cases in order of their names, take every `parts`-th, starting at `part`.
  int parts = 1;
  int part = 0;
  /// How many cases may be read ahead of each device, and written behind it.
  int readers = 1;
  int writers = 1;
  /// For the whole process, in bytes; 0 stands for that of available_resources(). Fewer cases
  /// overlap if that keeps within it, and a case that cannot fit fails before the network runs.
  int64_t memory_limit = 0;
  /// In place of `input`. These cases keep their order.
  std::vector<ListedCase> cases;
  /// Run DICOM series of another modality than the model's channels are named after.
  bool any_modality = false;
  /// Replace files that were edited, that have no record, or that are another scan's. Otherwise
  /// they rule the run out. A resumed run keeps edited and unrecorded masks in either case.
  bool overwrite = false;

  /// Throws OptionError.
  void check() const;
};

/// Over the voxels that the result, before postprocessing, or any fold takes for foreground.
struct Uncertainty {
  double entropy = 0;  ///< The mean, in nats. Without such voxels, the highest in the scan.
  /// With several folds, the share of them at which some fold's label is not the result's.
  std::optional<double> disagreement;
};

/// Without waiting for other cases.
struct StepSeconds {
  double read = 0;
  double prepare = 0;
  double predict = 0;  ///< With RunReport::network_seconds.
  double write = 0;    ///< With averaging models and postprocessing.
};

struct CaseResult {
  /// kStopped: the batch was stopped before the case was finished, and nothing was written for it.
  enum class Status : uint8_t { kWritten, kSkipped, kFailed, kStopped };
  std::string name;
  std::vector<std::filesystem::path> inputs;
  std::filesystem::path output;
  Status status = Status::kFailed;
  std::string error;
  std::vector<std::string> warnings;
  Shape scan_shape{};
  Shape resampled_shape{};  ///< For the model that ran last.
  RunReport report;         ///< Of all models together.
  std::vector<Device> devices;
  std::string backend;
  double seconds = 0;  ///< Spent on this case, without waiting for others.
  StepSeconds step_seconds;
  int64_t peak_bytes = 0;  ///< Of the whole process on the host, while the case was in flight.
  std::optional<Uncertainty> uncertainty;
  std::string orientation;  ///< The scan's as stored, such as "LPS". Empty if it has none.
  std::string turned_to;    ///< The one that the models saw, if that is another.
  /// The images in its DICOM folders that are no part of the scan.
  std::vector<std::filesystem::path> passed_over;
};

/// The cases that have an uncertainty, by falling entropy.
std::vector<const CaseResult*> review_order(const std::vector<CaseResult>& results);

/// Upper bounds for one case, from its header: they are reached if nothing is cropped.
struct CasePlan {
  std::string name;
  bool skipped = false;
  std::string error;  ///< If not empty, why the case cannot run.
  int64_t tiles = 0;
  int64_t passes = 0;
  int64_t peak_bytes = 0;             ///< Of the whole process, without other cases in flight.
  std::string turned_to;              ///< As in CaseResult.
  std::vector<std::string> warnings;  ///< That scans are turned, for the first that is.
};

struct BatchPlan {
  std::vector<CasePlan> cases;
  int64_t cases_at_once = 1;
  int64_t peak_bytes = 0;
  int64_t memory_limit = 0;
  /// What the input folder holds that belongs to no case.
  std::vector<std::filesystem::path> passed_over;
  /// How the input was understood, such as which column of a manifest names the cases.
  std::vector<std::string> notices;
};

/// What predict_batch would do with models that have not run yet. Reads only headers and writes
/// nothing.
BatchPlan plan_batch(const ModelSet& models, const BatchOptions& options);

/// Calls come from several threads, one at a time.
struct BatchCallbacks {
  std::function<void(int64_t cases)> on_start;
  /// With several models, `tiles` falls if their scans turn out to be cropped.
  std::function<void(const std::string& name, int64_t tiles_done, int64_t tiles)> on_progress;
  /// As cases end, in any order; not for those that are stopped.
  std::function<void(const CaseResult&)> on_result;
  /// Asked before every step and every pass through the network.
  std::function<bool()> should_stop;
  /// Before on_start, with BatchPlan::passed_over.
  std::function<void(const std::vector<std::filesystem::path>&)> on_passed_over;
  /// Before on_start, with each of BatchPlan::notices.
  std::function<void(const std::string&)> on_notice;
};

/// Returns every case, in order of their names. One that fails does so alone. Whatever rules out
/// the whole batch is thrown before the network runs, as OptionError, ModelError, InputError or
/// OutputError; after it, only a report that cannot be written is.
std::vector<CaseResult> predict_batch(ModelSet& models, const BatchOptions& options,
                                      const BatchCallbacks& callbacks = {});

#pragma GCC visibility pop
}  // namespace tileseg
