// Folders of scans in, folders of results out, with nnU-Net's names for both.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tileseg/model_folder.h"
#include "tileseg/predictor.h"

namespace tileseg {

struct BatchOptions {
  /// A folder of `case_0000.nii.gz`, `case_0001.nii.gz`..., or one file that holds every channel.
  std::filesystem::path input;
  /// If `input` is the file of a case's first channel, those of the others, in order.
  std::vector<std::filesystem::path> further_channels;
  /// A folder or, for one case, a file with an image ending.
  std::filesystem::path output;
  /// For a cascade, the folder (for one case, also the file) of the previous stage's labels.
  std::filesystem::path previous_stage;
  /// If not empty, a code such as "RAS" to which scans are turned before the model sees them.
  std::string reorient;
  /// Also write `case.npz` and `case.pkl`, for nnU-Net's ensembler.
  bool save_probabilities = false;
  /// Skip the cases whose results exist.
  bool continue_prediction = false;
  /// Of the cases in order of their names, take every `parts`-th, starting at `part`.
  int parts = 1;
  int part = 0;
  /// How many cases may be read ahead of the network, and written behind it.
  int readers = 1;
  int writers = 1;
  /// For the whole process, in bytes; 0 stands for that of available_resources(). Fewer cases
  /// overlap if that keeps within it, and a case that cannot fit fails before the network runs.
  int64_t memory_limit = 0;

  /// Throws OptionError.
  void check() const;
};

struct CaseResult {
  enum class Status : uint8_t { kWritten, kSkipped, kFailed };
  std::string name;
  std::filesystem::path output;
  Status status = Status::kFailed;
  std::string error;
  std::vector<std::string> warnings;
  Shape scan_shape{};
  Shape resampled_shape{};
  RunReport report;
  double seconds = 0;  ///< Spent on this case, without waiting for others.
};

/// Upper bounds for one case, from its header: they are reached if nothing is cropped.
struct CasePlan {
  std::string name;
  bool skipped = false;
  std::string error;  ///< If not empty, why the case cannot run.
  int64_t tiles = 0;
  int64_t passes = 0;
  int64_t peak_bytes = 0;  ///< Of the whole process, without other cases in flight.
};

struct BatchPlan {
  std::vector<CasePlan> cases;
  int64_t cases_at_once = 1;
  int64_t peak_bytes = 0;
  int64_t memory_limit = 0;
};

/// What predict_batch would do with a predictor that has not run yet. Reads only headers and
/// writes nothing.
BatchPlan plan_batch(const ModelFolder& model, const Predictor& predictor,
                     const BatchOptions& options);

/// Calls come from several threads, one at a time.
struct BatchCallbacks {
  std::function<void(int64_t cases)> on_start;
  std::function<void(const std::string& name, int64_t tiles_done, int64_t tiles)> on_progress;
  std::function<void(const CaseResult&)> on_result;
};

/// A case that fails does so alone. Whatever stops the whole batch is thrown before the network
/// runs, as OptionError, InputError or OutputError. `predictor` runs `model.model`.
std::vector<CaseResult> predict_batch(const ModelFolder& model, Predictor& predictor,
                                      const BatchOptions& options,
                                      const BatchCallbacks& callbacks = {});

}  // namespace tileseg
