#include <sys/stat.h>

#include <fstream>

#include "batch/run_record.h"
#include "cases.h"
#include "cohort/part_reports.h"
#include "cohort/retry_manifest.h"
#include "manifest.h"
#include "paths.h"
#include "staged_files.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using State = CaseStatus::State;

constexpr std::array kStateNames{"done", "failed", "missing"};

/// Discarded if the file holds no JSON.
Json json_in(const fs::path& file) {
  return Json::parse(std::ifstream(file), nullptr, /*allow_exceptions=*/false);
}

void check_outputs(const StatusOptions& options) {
  if (!options.manifest.empty() && !is_manifest(options.manifest))
    throw OptionError(options.manifest.string() + ": a manifest's name ends in .csv or .tsv");
  const auto refuse = [](const fs::path& file) {
    throw OptionError(file.string() + " is not from tileseg status, so it is not replaced");
  };
  if (is_present(options.manifest) && !is_retry_manifest(options.manifest))
    refuse(options.manifest);
  if (is_present(options.merged_report)) {
    const Json earlier = is_file(options.merged_report) ? json_in(options.merged_report) : Json();
    if (!earlier.contains("format") || earlier["format"] != "tileseg-status")
      refuse(options.merged_report);
  }
}

std::vector<fs::path> inputs_of(const StatusOptions& options, const PartReports& reports) {
  if (!options.input.empty()) return {fs::absolute(options.input)};
  if (!reports.inputs.empty()) return reports.inputs;
  const Json arguments = json_in(options.results / "predict_from_raw_data_args.json");
  const char* key = "list_of_lists_or_source_folder";
  if (arguments.contains(key) && arguments[key].is_string())
    return {fs::absolute(arguments[key].get<fs::path>())};
  throw InputError(options.results.string() + ": no run has recorded its input; name it with -i");
}

/// Files that exist although the case has a problem are ambiguous, and a manifest that listed them
/// in order would settle the matter by chance.
std::vector<fs::path> unambiguous_inputs(const Case& found, const fs::path& listed_in) {
  if (found.problem.empty()) return found.inputs;
  std::vector<fs::path> inputs = found.inputs;
  std::ranges::replace(inputs, listed_in, fs::path());  // which stands for an empty cell
  return std::ranges::all_of(inputs, is_present) ? std::vector<fs::path>() : inputs;
}

/// A later input, such as a corrected manifest, outranks an earlier one where it is sound.
std::map<std::string, CaseStatus> list_cases(const std::vector<fs::path>& inputs,
                                             const Dataset& dataset, const fs::path& results) {
  std::map<std::string, CaseStatus> cases;
  for (const fs::path& input : inputs) {
    try {
      for (const Case& found :
           find_inputs(dataset, {.input = input, .output = results, .continue_prediction = true})) {
        if (cases.contains(found.name) && !found.problem.empty()) continue;
        cases[found.name] = {
            .name = found.name, .inputs = unambiguous_inputs(found, input), .error = found.problem};
      }
    } catch (const InputError& error) {
      if (!cases.empty() && (is_retry_manifest(input) || !is_present(input))) continue;
      throw InputError(error.what() + std::string("; -i names the cohort's folder or manifest"));
    }
  }
  return cases;
}

/// A report says what happened, but only a mask shows what is there now.
void settle(CaseStatus& each, const fs::path& mask, const CaseRecord* record) {
  struct stat file{};
  const bool has_mask = stat(mask.c_str(), &file) == 0 && S_ISREG(file.st_mode);
  const std::string written = utc_text(std::chrono::system_clock::from_time_t(file.st_mtime));
  if (record != nullptr && record->status == "failed" &&
      (!has_mask || written <= record->run_started)) {
    each.state = State::kFailed;
    each.error = record->error;
  } else if (has_mask && (each.error.empty() || record != nullptr)) {
    each.state = State::kDone;
    each.error.clear();
  } else {
    each.state = each.error.empty() ? State::kMissing : State::kFailed;
  }
}

/// Names that are no UTF-8 are spelled otherwise in a report.
const CaseRecord* record_of(const PartReports& reports, const std::string& name) {
  const auto spelled = Json::parse(text_of(name, -1, /*ascii=*/false)).get<std::string>();
  const auto found = reports.cases.find(spelled);
  return found == reports.cases.end() ? nullptr : &found->second;
}

void write_merged(const fs::path& file, const CohortStatus& status, const PartReports& reports) {
  Json merged{{"format", "tileseg-status"}, {"format_version", 1},
              {"reports", reports.files},   {"warnings", status.warnings},
              {"summary", Json::object()},  {"cases", Json::array()}};
  for (size_t state = 0; state < kStateNames.size(); ++state) {
    merged["summary"][kStateNames.at(state)] =
        std::ranges::count(status.cases, static_cast<State>(state), &CaseStatus::state);
  }
  for (const CaseStatus& each : status.cases) {
    const CaseRecord* record = record_of(reports, each.name);
    merged["cases"].push_back({{"name", each.name},
                               {"state", kStateNames.at(static_cast<size_t>(each.state))},
                               {"error", each.error.empty() ? Json() : Json(each.error)},
                               {"record", record != nullptr ? record->json : Json()}});
  }
  prepare_folder(file.parent_path());
  write_text_file(file, text_of(merged, 2, /*ascii=*/false) + '\n');
}

}  // namespace

CohortStatus cohort_status(const StatusOptions& options) {
  if (!is_file(options.results / "dataset.json")) {
    throw InputError(options.results.string() +
                     ": it has no dataset.json, so no prediction has started there");
  }
  check_outputs(options);
  const Dataset dataset = read_dataset_json(options.results / "dataset.json").dataset;
  const PartReports reports = merge_reports(options);
  CohortStatus status{.reports = std::ssize(reports.files), .warnings = reports.warnings};
  for (auto& [name, each] : list_cases(inputs_of(options, reports), dataset, options.results)) {
    settle(each, options.results / (name + dataset.file_ending), record_of(reports, name));
    status.cases.push_back(std::move(each));
  }
  if (!options.manifest.empty()) write_retry_manifest(options.manifest, status);
  if (!options.merged_report.empty()) write_merged(options.merged_report, status, reports);
  return status;
}

}  // namespace tileseg
