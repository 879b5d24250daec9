// What is known of each case of a cohort, from its table of statistics and its record.
#pragma once

#include <map>

#include "files/result_record.h"
#include "tileseg/dataset.h"

namespace tileseg {

/// The warning of a case that was described from its mask alone.
inline constexpr const char* kNoScanWarning = "its scan was not found";

struct Findings {
  struct Row {
    std::vector<double> numbers;  ///< There is one for each of `columns`. An empty cell is NaN.
    bool is_cut = false;
  };

  std::string name;
  std::filesystem::path preview;  ///< The picture, from the output folder. It may be empty.
  /// Why nothing could be measured. It names no path, and is empty if the case has a table.
  std::string problem;
  CaseNotes notes;
  /// The titles of the numbers, from "voxels" to the last channel's mean.
  std::vector<std::string> columns;
  std::map<std::string, Row> rows;  ///< The keys are as in Cohort::Entry.

  /// Returns NaN if the case has no such column. A structure without a row has a size of 0.
  double number(const std::string& structure, const std::string& column) const;
};

/// Reads a table that stage_statistics() wrote with this dataset. Throws InputError.
void read_statistics(const std::filesystem::path& file, const Dataset& dataset, Findings& findings);

/// The cases of a cohort, with all that any of them has.
struct Cohort {
  struct Entry {
    std::string key;    ///< It tells structures apart, even two regions with the same labels.
    std::string label;  ///< Such as "3" or "1+2".
    std::string name;
  };

  Cohort(std::vector<Findings> findings, const Dataset& dataset);

  std::vector<Findings> cases;
  std::vector<Entry> structures;     ///< The dataset's come first, and then other labels by value.
  std::vector<std::string> columns;  ///< The columns of all cases, with the sizes first.
  std::string size_column;           ///< The most telling of the sizes that every case has.
};

}  // namespace tileseg
