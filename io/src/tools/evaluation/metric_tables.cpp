#include "tools/evaluation/metric_tables.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "files/csv_text.h"
#include "files/in_parallel.h"
#include "files/json_file.h"

namespace tileseg {
namespace {

/// One structure in one case.
struct Measured {
  const Overlap& overlap;
  const SurfaceScores& surface;
  double voxel_volume;

  double volume(int64_t voxels) const { return static_cast<double>(voxels) * voxel_volume; }
  double reference_volume() const {
    return volume(overlap.true_positives + overlap.false_negatives);
  }
  double predicted_volume() const {
    return volume(overlap.true_positives + overlap.false_positives);
  }
  double volume_error() const {
    if (std::isnan(overlap.dice())) return std::nan("");
    return volume(overlap.false_positives - overlap.false_negatives);
  }
};

Measured measured(const CaseEvaluation& each, size_t structure) {
  return {each.overlaps[structure], each.surfaces[structure], each.voxel_volume};
}

enum class Quantity : uint8_t { kShare, kLength, kVolume };

struct Metric {
  const char* name;
  Quantity quantity;
  double (*of)(const Measured&);
  bool has_mean = true;

  /// Such as "hd95_mm".
  std::string title(const Evaluation& evaluation) const {
    if (quantity == Quantity::kShare) return name;
    return name + ("_" + (quantity == Quantity::kLength ? evaluation.length_unit
                                                        : evaluation.volume_unit));
  }
};

// clang-format off
constexpr auto kMetrics = std::to_array<Metric>({
    {"dice", Quantity::kShare, [](const Measured& m) { return m.overlap.dice(); }},
    {"iou", Quantity::kShare, [](const Measured& m) { return m.overlap.iou(); }},
    {"surface_dice", Quantity::kShare, [](const Measured& m) { return m.surface.dice; }},
    {"hd95", Quantity::kLength, [](const Measured& m) { return m.surface.hd95; }},
    {"mean_distance", Quantity::kLength,
     [](const Measured& m) { return m.surface.mean_distance(); }},
    {"mean_distance_from_reference", Quantity::kLength,
     [](const Measured& m) { return m.surface.from_reference; }, /*has_mean=*/false},
    {"mean_distance_from_prediction", Quantity::kLength,
     [](const Measured& m) { return m.surface.from_prediction; }, /*has_mean=*/false},
    {"reference_volume", Quantity::kVolume,
     [](const Measured& m) { return m.reference_volume(); }, /*has_mean=*/false},
    {"predicted_volume", Quantity::kVolume,
     [](const Measured& m) { return m.predicted_volume(); }, /*has_mean=*/false},
    {"volume_error", Quantity::kVolume, [](const Measured& m) { return m.volume_error(); }},
    {"absolute_volume_error", Quantity::kVolume,
     [](const Measured& m) { return std::abs(m.volume_error()); }},
});
// clang-format on

/// The percentile bootstrap. Its seed is fixed, and the generator is the same in every library.
void add_interval(const std::vector<double>& values, MeanScore& score) {
  constexpr size_t kResamples = 2000;
  constexpr size_t kInEachTail = kResamples / 40;
  std::mt19937 generator;  // NOLINT(*-msc32-c,*-msc51-cpp,*-random-generator-seed): see above
  std::vector<double> means(kResamples);
  for (double& mean : means) {
    for (size_t draw = 0; draw < values.size(); ++draw)
      mean += values[uint64_t{generator()} * values.size() >> 32U];
    mean /= static_cast<double>(values.size());
  }
  std::ranges::sort(means);
  score.low = means[kInEachTail - 1];
  score.high = means[kResamples - kInEachTail];
}

MeanScore mean_of(const Evaluation& evaluation, size_t structure, const Metric& metric) {
  MeanScore score{metric.title(evaluation)};
  std::vector<double> values;
  for (const CaseEvaluation& each : evaluation.cases) {
    const double value = metric.of(measured(each, structure));
    if (std::isfinite(value)) values.push_back(value);
    if (std::isinf(value)) ++score.infinite_cases;
  }
  score.cases = std::ssize(values);
  if (values.empty()) return score;
  score.mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(score.cases);
  if (values.size() > 1) add_interval(values, score);
  return score;
}

std::string cells_of(const Structure& structure) {
  return structure.label_text() + ',' + text_cell(structure.name);
}

constexpr int kDigits = 9;

}  // namespace

std::vector<std::vector<MeanScore>> mean_scores(const Evaluation& evaluation) {
  std::vector<std::vector<MeanScore>> means(evaluation.structures.size());
  in_parallel(std::ssize(means), [&](int64_t structure) {
    for (const Metric& metric : kMetrics) {
      if (metric.has_mean) means[structure].push_back(mean_of(evaluation, structure, metric));
    }
  });
  return means;
}

std::string case_table(const Evaluation& evaluation, double tolerance) {
  std::string table = "case,label,name";
  for (const Metric& metric : kMetrics) table += ',' + metric.title(evaluation);
  table += ",tolerance_" + evaluation.length_unit + '\n';
  for (const CaseEvaluation& each : evaluation.cases) {
    for (size_t structure = 0; structure < evaluation.structures.size(); ++structure) {
      table += text_cell(as_in_json(each.name)) + ',' + cells_of(evaluation.structures[structure]);
      for (const Metric& metric : kMetrics)
        table += ',' + number_cell(metric.of(measured(each, structure)), kDigits);
      table += ',' + number_cell(tolerance, kDigits) + '\n';
    }
  }
  return with_mark_for_excel(table);
}

std::string mean_table(const Evaluation& evaluation) {
  std::string table = "label,name,metric,mean,low_95,high_95,cases,infinite_cases\n";
  for (size_t structure = 0; structure < evaluation.structures.size(); ++structure) {
    for (const MeanScore& score : evaluation.means[structure]) {
      table += cells_of(evaluation.structures[structure]) + ',' + score.metric;
      for (const double number : {score.mean, score.low, score.high})
        table += ',' + number_cell(number, kDigits);
      table +=
          ',' + std::to_string(score.cases) + ',' + std::to_string(score.infinite_cases) + '\n';
    }
  }
  return with_mark_for_excel(table);
}

}  // namespace tileseg
