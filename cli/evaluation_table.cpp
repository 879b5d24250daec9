#include "evaluation_table.h"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

namespace tileseg::cli {
namespace {

using Row = std::vector<std::string>;

/// The first two columns and the last are text; the others are numbers.
void print_table(const std::vector<Row>& rows) {
  const auto characters = [](const std::string& utf8) {
    return std::ranges::count_if(utf8, [](unsigned char byte) { return byte >> 6U != 2; });
  };
  std::vector<int64_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], characters(row[i]));
  }
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - characters(row[i]), ' ');
      line += (i < 2 || i + 1 == widths.size() ? row[i] + gap : gap + row[i]) + "  ";
    }
    std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

/// Never rounded up to 1, which means equal masks.
std::string score_text(double score) {
  if (std::isnan(score)) return "-";
  std::ostringstream text;
  text << std::fixed << std::setprecision(4) << (score < 1 ? std::min(score, 0.9999) : score);
  return text.str();
}

Row structure_row(const Evaluation& evaluation, size_t index) {
  const Structure& structure = evaluation.structures[index];
  int64_t cases = 0;
  double lowest = std::nan("");
  std::string worst;
  for (const CaseEvaluation& each : evaluation.cases) {
    const double dice = each.overlaps[index].dice();
    if (std::isnan(dice)) continue;
    if (++cases == 1 || dice < lowest) {
      lowest = dice;
      worst = dice < 1 ? each.name : "";
    }
  }
  return {structure.label_text(),
          structure.name,
          std::to_string(cases),
          score_text(evaluation.mean(index, &Overlap::dice)),
          score_text(evaluation.mean(index, &Overlap::iou)),
          score_text(lowest),
          worst};
}

/// Such as "2.41 (1.98 to 3.02)".
std::string mean_text(const MeanScore& score) {
  if (score.cases == 0) return "-";
  std::ostringstream text;
  text << std::setprecision(4) << score.mean;
  if (score.cases > 1) text << " (" << score.low << " to " << score.high << ')';
  return text.str();
}

void print_means(const Evaluation& evaluation) {
  std::vector<Row> rows{{"label", "name"}};
  for (size_t i = 0; i < evaluation.means.size(); ++i) {
    Row row{evaluation.structures[i].label_text(), evaluation.structures[i].name};
    int64_t in_one_mask = 0;
    for (const MeanScore& score : evaluation.means[i]) {
      if (score.metric == "iou" || score.metric.starts_with("absolute")) continue;
      if (i == 0) rows.front().push_back(score.metric);
      row.push_back(mean_text(score));
      in_one_mask = std::max(in_one_mask, score.infinite_cases);
    }
    row.push_back(in_one_mask == 0 ? "" : std::to_string(in_one_mask));
    rows.push_back(row);
  }
  rows.front().emplace_back("no distance");
  std::cout << "\nMeans, with 95% intervals. Cases in which only one mask has a label give no "
               "distance.\n";
  print_table(rows);
}

}  // namespace

void print_evaluation(const Evaluation& evaluation) {
  std::vector<Row> rows{{"label", "name", "cases", "Dice", "IoU", "lowest Dice", "in"}};
  for (size_t i = 0; i < evaluation.structures.size(); ++i) {
    rows.push_back(structure_row(evaluation, i));
  }
  print_table(rows);
  int64_t voxels = 0;
  int64_t differing = 0;
  for (const CaseEvaluation& each : evaluation.cases) {
    voxels += each.voxels;
    differing += each.differing_voxels;
  }
  const double share =
      static_cast<double>(differing) / static_cast<double>(std::max<int64_t>(voxels, 1));
  std::cout << differing << " of " << voxels << " voxels differ (" << std::setprecision(3)
            << 100 * share << "%)\n";
  if (!evaluation.means.empty()) print_means(evaluation);
}

}  // namespace tileseg::cli
