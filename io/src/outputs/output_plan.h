// What a batch writes for each case.
#pragma once

#include "outputs/output.h"
#include "tileseg/batch_options.h"
#include "tileseg/postprocessing.h"
#include "tileseg/task.h"

namespace tileseg {

struct OutputPlan {
  /// Throws OptionError, or ModelError for the postprocessing file.
  OutputPlan(const Task& task, const BatchOptions& options);

  Postprocessing postprocessing;
  std::vector<std::unique_ptr<const Output>> outputs;
  std::vector<OutputFile> files;  ///< The files of all `outputs`.
  /// A file for each output that was not asked for. An earlier run may have left it.
  std::vector<OutputFile> unasked_files;
  TaskNeeds needs;

  /// Returns the first of the outputs' objections to a scan, or an empty text.
  std::string objection_to(const ScanHeader& scan) const;

 private:
  void offer(bool is_asked, std::unique_ptr<const Output> output);
  void offer_dicom(const Task& task, const BatchOptions& options);
  void offer_probability_maps(const Dataset& dataset, const std::vector<std::string>& asked,
                              const std::string& ending);
};

/// Returns the ending that BatchOptions::format names, with its dot, or an empty text. Throws
/// OptionError.
std::string asked_ending(const BatchOptions& options);
/// Returns the ending of the masks in a folder of results. Throws OptionError.
std::string mask_ending(const ModelFolder& model, const BatchOptions& options);

/// Whether the batch's output names one mask, and not a folder.
bool writes_single_file(const BatchOptions& options);
/// Whether the batch's parts share the blocks of one volume, and not a list of cases.
bool shares_blocks(const BatchOptions& options);

}  // namespace tileseg
