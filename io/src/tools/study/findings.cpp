#include "tools/study/findings.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <functional>
#include <set>
#include <sstream>

#include "files/csv_text.h"

namespace tileseg {
namespace {

bool is_mean(const std::string& column) { return column.starts_with("mean_"); }

double number_in(const std::string& cell) {
  double number = std::nan("");
  std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return number;
}

/// The dataset's structures are known by their places, and other labels by their values.
std::string key_of_structure(size_t index) { return "#" + std::to_string(index); }

}  // namespace

double Findings::number(const std::string& structure, const std::string& column) const {
  const auto index = std::ranges::find(columns, column) - columns.begin();
  if (index == std::ssize(columns)) return std::nan("");
  const auto row = rows.find(structure);
  if (row != rows.end()) return row->second.numbers[index];
  const bool is_unknown = !rows.empty() && std::isnan(rows.begin()->second.numbers[index]);
  return is_mean(column) || is_unknown ? std::nan("") : 0;
}

void read_statistics(const std::filesystem::path& file, const Dataset& dataset,
                     Findings& findings) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  const std::vector<std::vector<std::string>> table = split_cells(text.str());
  const auto has_all_cells = [&](const std::vector<std::string>& row) {
    return row.size() > 3 && row.size() == table.front().size();
  };
  if (table.size() <= dataset.structures.size() || !std::ranges::all_of(table, has_all_cells))
    throw InputError(file.string() + ": it is no table of statistics for these labels");
  findings.columns.assign(table.front().begin() + 2, table.front().end() - 1);
  for (size_t index = 0; index + 1 < table.size(); ++index) {
    const std::vector<std::string>& cells = table[index + 1];
    Findings::Row& row =
        findings.rows[index < dataset.structures.size() ? key_of_structure(index) : cells[0]];
    row.is_cut = cells.back() == "true";
    std::transform(cells.begin() + 2, cells.end() - 1, std::back_inserter(row.numbers), number_in);
  }
}

Cohort::Cohort(std::vector<Findings> findings, const Dataset& dataset)
    : cases(std::move(findings)) {
  for (const Structure& structure : dataset.predicted_structures())
    structures.push_back(
        {key_of_structure(structures.size()), structure.foreground().label_text(), structure.name});
  std::set<uint16_t> other_labels;
  for (const Findings& each : cases) {
    for (const auto& [key, row] : each.rows) {
      if (!key.starts_with('#')) other_labels.insert(static_cast<uint16_t>(number_in(key)));
    }
    for (const std::string& column : each.columns) {
      if (std::ranges::count(columns, column) == 0) columns.push_back(column);
    }
  }
  for (const uint16_t value : other_labels)
    structures.push_back(
        {std::to_string(value), std::to_string(value), dataset.name_of_value(value)});
  std::ranges::stable_partition(columns, std::not_fn(is_mean));

  size_column = "voxels";
  for (const char* column : {"volume_in_spacing_units", "area_mm2", "volume_ml"}) {
    const auto has_it = [&](const Findings& each) {
      return each.rows.empty() || !std::isnan(each.number(each.rows.begin()->first, column));
    };
    if (std::ranges::all_of(cases, has_it)) size_column = column;
  }
}

}  // namespace tileseg
