// Finds the cases of a batch and names their files.
#pragma once

#include <map>

#include "tileseg/batch.h"
#include "tileseg/dataset.h"

namespace tileseg {

/// A file that goes with each mask: `KIND/case.ENDING` in a folder of results, where tools that
/// look for masks pass it over, or `mask_KIND.ENDING` beside a single one.
struct ExtraOutput {
  std::string kind;
  std::string ending;
};

struct Case {
  std::string name;
  std::vector<std::filesystem::path> inputs;  ///< Files or DICOM folders, by channel; never empty.
  std::filesystem::path previous_stage;
  std::filesystem::path output;
  std::map<std::string, std::filesystem::path> extras;  ///< By kind.
  std::string problem;                                  ///< If not empty, why the case cannot run.
  bool done = false;                                    ///< Its results exist and are to be kept.
  bool has_own_output = false;  ///< The caller named it, so the extras lie beside it.

  /// The output with another ending, such as ".npz".
  std::filesystem::path beside_output(const std::string& ending) const;
  std::filesystem::path extra_file(const ExtraOutput& extra, const BatchOptions& options) const;
};

/// Whether the output names one file and not a folder.
bool writes_single_file(const BatchOptions& options);

/// All parts' cases, without outputs unless they are listed with them. Throws as find_cases does.
std::vector<Case> find_inputs(const Dataset& dataset, const BatchOptions& options);

/// This part's cases, in order of their names. Throws InputError if there is none in any part,
/// and OptionError if the options do not fit the model or the input. `passed_over` gets what an
/// input folder holds beside the cases of all parts.
std::vector<Case> find_cases(const ModelFolder& model, const BatchOptions& options,
                             const std::vector<ExtraOutput>& extras = {},
                             std::vector<std::filesystem::path>* passed_over = nullptr);

}  // namespace tileseg
