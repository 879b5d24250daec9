#include "tools/study/doubts.h"

#include <algorithm>
#include <cmath>

#include "files/csv_text.h"

namespace tileseg {
namespace {

constexpr double kPointsForNoResult = 100;
constexpr double kPointsForEmptyMask = 20;
constexpr double kPointsForMissing = 8;
constexpr double kPointsForCut = 4;
constexpr double kMostPointsForSize = 8;
constexpr double kPointsForDisagreement = 10;
constexpr double kPointsForWarning = 2;

using Doubts = std::vector<std::vector<Doubt>>;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

/// The usual logarithm of a structure's size, by figures that the outliers themselves do not move.
struct UsualSize {
  explicit UsualSize(std::vector<double> logarithms) : median(median_of(logarithms)) {
    constexpr double kToStandardDeviation = 1.4826;
    constexpr double kLeastSpread = 0.05;
    for (double& value : logarithms) value = std::abs(value - median);
    spread = std::max(kToStandardDeviation * median_of(logarithms), kLeastSpread);
  }

  double median;
  double spread;
};

std::string percent(double share) { return std::to_string(std::lround(100 * share)) + "%"; }

/// One structure in the cases that were measured.
struct Census {
  Census(const Cohort& cohort, const std::string& key) {
    for (size_t index = 0; index < cohort.cases.size(); ++index) {
      const Findings& each = cohort.cases[index];
      if (!each.problem.empty()) continue;
      const double size = each.number(key, cohort.size_column);
      if (size > 0) {
        present.push_back(index);
        logarithms.push_back(std::log(size));
        if (each.rows.at(key).is_cut) cut.push_back(index);
      } else {
        absent.push_back(index);
      }
    }
  }

  std::vector<size_t> present;
  std::vector<double> logarithms;  ///< Those of the sizes in the `present` cases.
  std::vector<size_t> cut;
  std::vector<size_t> absent;
};

/// What most of the other cases show is no reason for doubt.
void add_missing_and_cut(const std::string& name, const Census& census, Doubts& doubts) {
  const auto present = static_cast<double>(census.present.size());
  const double others = present + static_cast<double>(census.absent.size()) - 1;
  if (const double share = present / std::max(others, 1.0); share > 0.5) {
    for (const size_t index : census.absent) {
      doubts[index].push_back(
          {kPointsForMissing * share,
           name + " is missing, but " + percent(share) + " of the other cases have it"});
    }
  }
  const double cut_elsewhere =
      (static_cast<double>(census.cut.size()) - 1) / std::max(present - 1, 1.0);
  if (cut_elsewhere >= 0.5) return;
  for (const size_t index : census.cut)
    doubts[index].push_back(
        {kPointsForCut * (1 - cut_elsewhere), name + " is cut by the scan's edge"});
}

void add_outliers(const std::string& name, const Census& census, Doubts& doubts) {
  constexpr size_t kFewestCases = 5;
  constexpr double kFurthestUsual = 3.5;
  if (census.present.size() < kFewestCases) return;
  const UsualSize usual(census.logarithms);
  for (size_t i = 0; i < census.present.size(); ++i) {
    const double offset = census.logarithms[i] - usual.median;
    const double distance = std::abs(offset) / usual.spread;
    if (distance <= kFurthestUsual) continue;
    doubts[census.present[i]].push_back(
        {std::min(distance, kMostPointsForSize),
         name + " has " + number_cell(std::exp(offset), 2) + " times its median size"});
  }
}

void add_own_doubts(const Findings& each, std::vector<Doubt>& doubts) {
  if (!each.problem.empty()) {
    doubts.push_back({kPointsForNoResult, each.problem});
  } else if (std::ranges::none_of(each.rows, [&](const auto& row) {
               return each.number(row.first, "voxels") > 0;
             })) {
    doubts.push_back({kPointsForEmptyMask, "the mask is empty"});
  }
  if (const auto& uncertainty = each.notes.uncertainty; uncertainty && uncertainty->disagreement) {
    const double share = *uncertainty->disagreement;
    doubts.push_back({kPointsForDisagreement * share,
                      "the folds disagree on " + percent(share) + " of the foreground"});
  }
  for (const std::string& warning : each.notes.warnings)
    doubts.push_back({warning == kNoScanWarning ? 0 : kPointsForWarning, warning});
}

}  // namespace

std::vector<std::vector<Doubt>> find_doubts(const Cohort& cohort) {
  Doubts doubts(cohort.cases.size());
  for (const Cohort::Entry& structure : cohort.structures) {
    const Census census(cohort, structure.key);
    add_missing_and_cut(structure.name, census, doubts);
    add_outliers(structure.name, census, doubts);
  }
  for (size_t index = 0; index < doubts.size(); ++index) {
    add_own_doubts(cohort.cases[index], doubts[index]);
    std::ranges::stable_sort(doubts[index], std::greater(), &Doubt::points);
  }
  return doubts;
}

}  // namespace tileseg
