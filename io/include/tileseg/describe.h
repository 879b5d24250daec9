// Pictures, tables and a page for review, from finished masks of any origin and their scans.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tileseg/batch.h"

namespace tileseg {
#pragma GCC visibility push(default)

struct DescribeOptions {
  std::filesystem::path masks;  ///< A folder of masks, or one mask.
  /// The scans, as in BatchOptions::input. By default they are those that the runs into the masks'
  /// folder recorded. Without any, pictures have a black ground and tables no intensities.
  std::filesystem::path scans;
  std::vector<std::filesystem::path> further_channels;  ///< They are as in BatchOptions.
  std::vector<std::string> series;                      ///< They are as in BatchOptions.
  /// The folder for all that is written. By default it is that of the masks.
  std::filesystem::path output;
  /// The dataset.json that names the labels. By default it is the one beside the masks, if any.
  std::filesystem::path dataset_json;
  /// The plans.json that names the reader. By default it is the one beside the masks, if any.
  std::filesystem::path plans_json;
  bool preview = true;
  /// Whether to write each mask's table and, for a folder of masks, cohort.csv.
  bool statistics = true;
  /// Whether to write review.html. That needs a folder of masks, `preview` and `statistics`.
  bool review_page = false;
  /// Whether to lay each mask over its scan in the order of their files, as in EvaluateOptions.
  bool ignore_geometry = false;
  int workers = 0;  ///< It is as for the functions of results.h.
  /// Whether to replace files that were edited, that have no record, or that are another scan's.
  bool overwrite = false;
};

struct Description {
  /// A result for each mask. It is kSkipped if the mask's files were up to date.
  std::vector<CaseResult> results;
  std::filesystem::path cohort_table;  ///< The file that was written, if any.
  std::filesystem::path review_page;   ///< The file that was written, if any.
  std::vector<std::string> warnings;   ///< They are about the cohort as a whole.
};

/// Writes the files that are missing or outdated. A case that fails does not stop the others, and a
/// stopped run writes neither the cohort's table nor its page. Whatever rules out all cases is
/// thrown before the first starts.
Description describe_masks(const DescribeOptions& options, const BatchCallbacks& callbacks = {});

#pragma GCC visibility pop
}  // namespace tileseg
