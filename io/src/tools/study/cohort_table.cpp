#include "tools/study/cohort_table.h"

#include <cmath>

#include "files/csv_text.h"
#include "files/json_file.h"

namespace tileseg {
namespace {

std::string warnings_cell(const Findings& each) {
  std::string text = each.problem;
  for (const std::string& warning : each.notes.warnings)
    text += (text.empty() ? "" : " | ") + warning;
  return text.empty() ? "" : text_cell(text);
}

}  // namespace

std::string cohort_table(const Cohort& cohort) {
  constexpr int kAllDigits = 15;  // The numbers were rounded before, but for the counts of voxels.
  std::string table = "case,label,name";
  for (const std::string& column : cohort.columns)
    table += ',' + (column.starts_with("mean_") ? text_cell(column) : column);
  table += ",cut_by_edge,disagreement,warnings\n";
  // Even if no mask has any structure, each case keeps a row.
  const auto structures =
      cohort.structures.empty() ? std::vector<Cohort::Entry>(1) : cohort.structures;
  for (const Findings& each : cohort.cases) {
    const std::optional<Uncertainty>& uncertainty = each.notes.uncertainty;
    const double unknown = std::nan("");
    const std::string name = text_cell(as_in_json(each.name));
    const std::string last_cells =
        number_cell(uncertainty ? uncertainty->disagreement.value_or(unknown) : unknown) + ',' +
        warnings_cell(each) + '\n';
    for (const auto& [key, label, structure] : structures) {
      table.append(name).append(",").append(label).append(",").append(
          key.empty() ? "" : text_cell(structure));
      for (const std::string& column : cohort.columns)
        table += ',' + number_cell(each.number(key, column), kAllDigits);
      const auto row = each.rows.find(key);
      const bool is_cut = row != each.rows.end() && row->second.is_cut;
      table += ',';
      if (each.problem.empty()) table += is_cut ? "true" : "false";
      table += ',' + last_cells;
    }
  }
  return with_mark_for_excel(table);
}

}  // namespace tileseg
