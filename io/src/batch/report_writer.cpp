#include "batch/report_writer.h"

#include <ctime>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "files/json_file.h"
#include "files/paths.h"
#include "files/staged_files.h"
#include "tileseg/option_table.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr std::array kStatusNames{"written", "skipped", "failed", "stopped", "partial"};

template <class Enum, size_t Count>
const char* name_of(Enum value, const std::array<const char*, Count>& names) {
  return names.at(static_cast<size_t>(value));
}

std::string utc_text(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&seconds, &parts))};
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json device_names(const std::vector<Device>& devices) {
  Json names = Json::array();
  for (const Device& device : devices) names.push_back(to_string(device));
  return names;
}

/// Empty text and an amount of memory of 0 stand for "none", which is null in a report.
template <class Value>
Json setting_json(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return word_for(value);
  } else if constexpr (std::is_same_v<Value, Passes>) {
    return to_string(value);
  } else if constexpr (std::is_convertible_v<Value, std::string>) {
    return or_null(value);
  } else if constexpr (std::is_same_v<Value, int64_t>) {
    return value > 0 ? Json(value) : Json();
  } else {
    return value;
  }
}

template <class Table, class Options>
void add_settings(Json& settings, const Table& table, const Options& options) {
  for (const auto& option : table) {
    if (option.report_key.empty()) continue;
    settings[option.report_key] =
        std::visit([&](auto field) { return setting_json(options.*field); }, option.field);
  }
}

Json settings_json(const ModelSet& models, const BatchOptions& options, int64_t memory_limit) {
  std::vector<Device> devices(models.replica_count());
  for (size_t i = 0; i < devices.size(); ++i) devices[i] = models.predictor(i, 0).options().device;
  Json settings{{"input", options.input}, {"output", options.output}};
  add_settings(settings, batch_option_table(), options);
  add_settings(settings, predictor_option_table(), models.predictor(0, 0).options());
  settings["memory_limit_bytes"] = memory_limit;  // The limit that held, even if none was given.
  settings["devices"] = device_names(devices);
  settings["threads"] = thread_count();
  return settings;
}

Json model_json(const ModelSet::Stage& stage, const std::vector<CheckpointHash>& hashes,
                const TrainingOrientation& orientation) {
  Json weights = Json::array();
  for (const auto& [fold, file, sha256] : hashes)
    weights.push_back({{"fold", fold}, {"file", file}, {"sha256", sha256}});
  return {{"path", stage.folder.path},
          {"configuration", stage.folder.configuration},
          {"trainer", stage.folder.trainer},
          {"role", stage.feeds_next ? "previous_stage" : "member"},
          {"orientation", or_null(orientation.code)},
          {"orientation_source",
           name_of(orientation.source,
                   std::array{"unknown", "reader", "stated", "validation_masks", "ignored"})},
          {"weights", weights}};
}

Json case_json(const CaseResult& result) {
  const bool ran = result.report.tiles > 0;
  const StepSeconds& seconds = result.step_seconds;
  Json uncertainty;
  if (result.uncertainty) {
    const auto& [entropy, disagreement] = *result.uncertainty;
    uncertainty = {{"entropy", entropy},
                   {"disagreement", disagreement ? Json(*disagreement) : Json()}};
  }
  Json blocks;
  if (result.blocks) {
    const auto& [shape, predicted, resumed] = *result.blocks;
    blocks = {{"shape", shape}, {"predicted", predicted}, {"resumed", resumed}};
  }
  return {{"name", result.name},
          {"inputs", result.inputs},
          {"output", result.output},
          {"status", name_of(result.status, kStatusNames)},
          {"error", or_null(result.error)},
          {"stale_output", result.status == CaseResult::Status::kFailed && is_file(result.output)},
          {"warnings", result.warnings},
          {"passed_over", result.passed_over},
          {"resampled_channels", result.resampled_channels},
          {"orientation", or_null(result.orientation)},
          {"turned_to", or_null(result.turned_to)},
          {"seconds",
           {{"read", seconds.read},
            {"prepare", seconds.prepare},
            {"predict", seconds.predict},
            {"network", result.report.network_seconds},
            {"write", seconds.write},
            {"total", result.seconds}}},
          {"peak_memory_bytes", result.peak_bytes > 0 ? Json(result.peak_bytes) : Json()},
          {"tiles", result.report.tiles},
          {"passes", result.report.passes},
          {"blocks", blocks},
          {"devices", device_names(result.devices)},
          {"backend", or_null(result.backend)},
          {"memory_policy", ran ? Json(word_for(result.report.sums)) : Json()},
          {"fell_back_to_host", result.report.fell_back_to_host},
          {"uncertainty", uncertainty}};
}

fs::path report_file(const BatchOptions& options) {
  fs::path given = real_path(options.report).parent_path();
  if (options.report.has_filename()) return given;
  const std::string part =
      "part-" + std::to_string(options.part) + "-of-" + std::to_string(options.parts);
  fs::path file = given / (part + ".json");
  for (int attempt = 2; is_present(file); ++attempt)
    file = given / (part + "." + std::to_string(attempt) + ".json");
  return file;
}

/// Writes `report` with the cases as its last key. As JSON values, all of them together would take
/// many times the memory of the results.
void write_report(std::ostream& stream, const Json& report,
                  const std::vector<CaseResult>& results) {
  const std::string start = text_of(report, 2, /*ascii=*/false);
  stream << std::string_view(start).substr(0, start.rfind('\n')) << ",\n  \"cases\": [";
  for (const CaseResult& result : results) {
    if (&result != results.data()) stream << ',';
    std::istringstream lines(text_of(case_json(result), 2, /*ascii=*/false));
    for (std::string line; std::getline(lines, line);) stream << "\n    " << line;
  }
  stream << (results.empty() ? "" : "\n  ") << "]\n}\n";
}

}  // namespace

std::string arguments_json(const BatchOptions& options) {
  Json source = options.cases.empty() ? Json(options.input) : Json::array();
  for (const ListedCase& each : options.cases) source.push_back(each.inputs);
  return text_of({{"folder_with_segs_from_prev_stage", or_null(options.previous_stage)},
                  {"list_of_lists_or_source_folder", source},
                  {"num_parts", options.parts},
                  {"num_processes_preprocessing", options.readers},
                  {"num_processes_segmentation_export", options.writers},
                  {"output_folder_or_list_of_truncated_output_files", options.output},
                  {"overwrite", !options.continue_prediction},
                  {"part_id", options.part},
                  {"save_probabilities", options.save_probabilities}},
                 4, /*ascii=*/true);
}

ReportWriter::ReportWriter(const ModelSet& models, const BatchOptions& options,
                           const BatchInputs& inputs)
    : models_(models), options_(options), inputs_(inputs), file_(report_file(options)) {
  for (const ModelSet::Stage& stage : models.stages())
    hashes_.push_back(hash_checkpoints(stage.folder));
  prepare_folder(file_.parent_path());
  remove_abandoned_staging(file_.parent_path(), {file_});
}

void ReportWriter::begin(int64_t memory_limit) const {
  if (options_.report.has_filename()) return;
  std::vector<CaseResult> results;
  results.reserve(inputs_.cases.size());
  for (const Case& each : inputs_.cases)
    results.push_back({each.name, each.inputs, each.output, CaseResult::Status::kStopped});
  write(results, memory_limit, /*ended=*/false);
}

void ReportWriter::end(const std::vector<CaseResult>& results, int64_t memory_limit) const {
  write(results, memory_limit, /*ended=*/true);
}

void ReportWriter::write(const std::vector<CaseResult>& results, int64_t memory_limit,
                         bool ended) const {
  Json report{
      {"format", "tileseg-report"},
      {"format_version", kFormatVersion},
      {"tileseg_version", TILESEG_VERSION},
      {"started", utc_text(start_)},
      {"ended", ended},
      {"seconds", std::chrono::duration<double>(std::chrono::system_clock::now() - start_).count()},
      {"working_directory", working_directory_},
      {"settings", settings_json(models_, options_, memory_limit)},
      {"models", Json::array()},
      {"warnings", models_.warnings()},
      {"notices", inputs_.notices},
      {"passed_over", inputs_.passed_over},
      {"summary", Json::object()},
      {"review_order", Json::array()}};
  // The model's own postprocessing counts as a setting too.
  report["settings"]["postprocessing"] = or_null(inputs_.postprocessing_file);
  if (models_.task().definition() != nullptr) report["task"] = models_.task().name();
  for (size_t stage = 0; stage < hashes_.size(); ++stage)
    report["models"].push_back(
        model_json(models_.stages()[stage], hashes_[stage], inputs_.planner.orientation(stage)));
  for (size_t status = 0; status < kStatusNames.size(); ++status) {
    report["summary"][kStatusNames.at(status)] =
        std::ranges::count(results, static_cast<CaseResult::Status>(status), &CaseResult::status);
  }
  for (const CaseResult* result : review_order(results))
    report["review_order"].push_back(result->name);
  StagedFiles staged(file_);
  staged.write(file_, [&](const fs::path& file) {
    std::ofstream stream(file, std::ios::binary);
    write_report(stream, report, results);
    stream.close();
    if (!stream) throw OutputError(std::generic_category().message(errno));
  });
  staged.commit();
}

}  // namespace tileseg
