#include "tools/evaluation/summary_file.h"

#include <nlohmann/json.hpp>
#include <regex>

namespace tileseg {
namespace {

using Json = nlohmann::json;

/// Python's text for the number or the tuple: "3", "(3,)" or "(1, 2)".
std::string key_of(const Structure& structure) {
  std::string key;
  for (const uint16_t value : structure.values) {
    key += (key.empty() ? "" : ", ") + std::to_string(value);
  }
  if (!structure.listed) return key;
  return "(" + key + (structure.values.size() == 1 ? ",)" : ")");
}

Json metrics_of(const Overlap& overlap) {
  return {{"Dice", overlap.dice()},
          {"IoU", overlap.iou()},
          {"TP", overlap.true_positives},
          {"FP", overlap.false_positives},
          {"FN", overlap.false_negatives},
          {"TN", overlap.true_negatives},
          {"n_pred", overlap.true_positives + overlap.false_positives},
          {"n_ref", overlap.true_positives + overlap.false_negatives}};
}

/// Of each metric. A NaN makes the mean NaN, and so does an empty list.
Json mean_of(const std::vector<Json>& list) {
  Json means = metrics_of({});
  for (const auto& [metric, mean] : means.items()) {
    double sum = 0;
    for (const Json& metrics : list) sum += metrics[metric].get<double>();
    mean = sum / static_cast<double>(list.size());
  }
  return means;
}

}  // namespace

std::string summary_json(const Evaluation& evaluation) {
  Json summary{{"metric_per_case", Json::array()}, {"mean", Json::object()}};
  for (const CaseEvaluation& each : evaluation.cases) {
    summary["metric_per_case"].push_back({{"reference_file", each.reference.string()},
                                          {"prediction_file", each.prediction.string()},
                                          {"metrics", Json::object()}});
  }
  std::vector<Json> foreground;
  for (size_t i = 0; i < evaluation.structures.size(); ++i) {
    const std::string key = key_of(evaluation.structures[i]);
    if (summary["mean"].contains(key)) continue;  // a region with two names counts once
    std::vector<Json> cases;
    for (const CaseEvaluation& each : evaluation.cases) {
      Json& metrics = summary["metric_per_case"][cases.size()]["metrics"][key];
      metrics = cases.emplace_back(metrics_of(each.overlaps[i]));
    }
    Json& means = summary["mean"][key] = mean_of(cases);
    means["Dice"] = evaluation.mean(i, &Overlap::dice);
    means["IoU"] = evaluation.mean(i, &Overlap::iou);
    if (key != "0") foreground.push_back(means);
  }
  summary["foreground_mean"] = mean_of(foreground);

  // The library writes NaN as null. No string holds a bare line break, so none is touched.
  return std::regex_replace(
      summary.dump(4, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace),
      std::regex("null(,?\n)"), "NaN$1");
}

}  // namespace tileseg
