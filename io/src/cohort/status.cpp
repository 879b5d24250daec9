#include <fstream>
#include <set>
#include <span>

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
using Cases = std::map<std::string, CaseStatus>;

constexpr std::array kStateNames{"done", "failed", "missing"};

/// Discarded if the file holds no JSON.
Json json_in(const fs::path& file) {
  return Json::parse(std::ifstream(file), nullptr, /*allow_exceptions=*/false);
}

void check_outputs(const StatusOptions& options, const std::vector<fs::path>& inputs) {
  const auto refuse = [](const fs::path& file, const std::string& reason) {
    throw OptionError(file.string() + " " + reason + ", so it is not replaced; choose a new name");
  };
  if (!options.manifest.empty() && !is_manifest(options.manifest))
    throw OptionError(options.manifest.string() + ": a manifest's name ends in .csv or .tsv");
  if (is_present(options.manifest)) {
    if (!is_unedited_retry_manifest(options.manifest))
      refuse(options.manifest, "is not as tileseg status wrote it");
    // Tasks that have yet to start would divide other cases between them.
    for (const fs::path& input : inputs) {
      if (real_path(input) == real_path(options.manifest))
        refuse(options.manifest, "is a run's input");
    }
  }
  if (is_present(options.merged_report)) {
    const Json earlier = is_file(options.merged_report) ? json_in(options.merged_report) : Json();
    if (!earlier.contains("format") || earlier["format"] != "tileseg-status")
      refuse(options.merged_report, "is not from tileseg status");
  }
}

std::vector<fs::path> recorded_inputs(const fs::path& results, const PartReports& reports) {
  if (!reports.files.empty()) return reports.inputs;
  const Json arguments = json_in(results / "predict_from_raw_data_args.json");
  const char* key = "list_of_lists_or_source_folder";
  // That file does not say where a relative path starts.
  if (arguments.contains(key) && arguments[key].is_string() &&
      arguments[key].get<fs::path>().is_absolute())
    return {arguments[key].get<fs::path>()};
  return {};
}

/// Files that exist although the case has a problem are ambiguous, and a manifest that listed them
/// in order would settle the matter by chance.
std::vector<fs::path> unambiguous_inputs(const Case& found, const fs::path& listed_in) {
  if (found.problem.empty()) return found.inputs;
  std::vector<fs::path> inputs = found.inputs;
  std::ranges::replace(inputs, listed_in, fs::path());  // which stands for an empty cell
  return std::ranges::all_of(inputs, is_present) ? std::vector<fs::path>() : inputs;
}

/// A later input, such as a corrected manifest, outranks an earlier one where it is sound and does
/// not merely lack channels that have turned up since.
bool outranks(const Case& later, const CaseStatus& earlier) {
  const bool lacks_channels =
      later.inputs.size() < earlier.inputs.size() &&
      std::ranges::equal(later.inputs, std::span(earlier.inputs).first(later.inputs.size()));
  return later.problem.empty() && (!lacks_channels || !earlier.error.empty());
}

void add_listed_cases(const fs::path& input, const Dataset& dataset, const fs::path& results,
                      Cases& cases) {
  for (const Case& found :
       find_inputs(dataset, {.input = input, .output = results, .continue_prediction = true})) {
    if (cases.contains(found.name) && !outranks(found, cases[found.name])) continue;
    cases[found.name] = {
        .name = found.name, .inputs = unambiguous_inputs(found, input), .error = found.problem};
  }
}

/// Names that are no UTF-8 are spelled otherwise in a report.
std::string as_reported(const std::string& name) {
  return Json::parse(text_of(name, -1, /*ascii=*/false)).get<std::string>();
}

const CaseRecord* record_of(const PartReports& reports, const std::string& name) {
  const auto found = reports.cases.find(as_reported(name));
  return found == reports.cases.end() ? nullptr : &found->second;
}

/// Those of the runs' inputs, and those that only a report still names.
Cases recorded_cases(const Dataset& dataset, const fs::path& results, const PartReports& reports,
                     std::vector<std::string>& warnings) {
  Cases cases;
  for (const fs::path& input : recorded_inputs(results, reports)) {
    try {
      add_listed_cases(input, dataset, results, cases);
    } catch (const InputError& error) {
      warnings.push_back(error.what() +
                         std::string("; its cases count only if a report names them"));
    }
  }
  std::set<std::string> listed;
  for (const auto& [name, each] : cases) listed.insert(as_reported(name));
  for (const auto& [name, record] : reports.cases) {
    if (listed.contains(name)) continue;
    // It may have failed because its files were ambiguous.
    cases[name] = {name, record.status == "failed" ? std::vector<fs::path>() : record.inputs};
  }
  if (cases.empty()) {
    throw InputError(results.string() + ": no run has recorded an input that can be found; " +
                     "-i names the cohort's folder or manifest");
  }
  return cases;
}

/// A cohort that has moved does not count, since its old files are gone.
bool made_from_other_files(const CaseStatus& each, const CaseRecord* record) {
  return each.state == State::kDone && record != nullptr && record->status == "written" &&
         !each.inputs.empty() && record->inputs != each.inputs &&
         std::ranges::all_of(record->inputs, is_present) &&
         !std::ranges::equal(record->inputs, each.inputs, {}, real_path, real_path);
}

void warn_of_other_files(CohortStatus& status, const PartReports& reports) {
  const auto differs = [&](const CaseStatus& each) {
    return made_from_other_files(each, record_of(reports, each.name));
  };
  const auto first = std::ranges::find_if(status.cases, differs);
  if (first == status.cases.end()) return;
  status.warnings.push_back("masks that were made from other files than those now listed: " +
                            std::to_string(std::count_if(first, status.cases.end(), differs)) +
                            ", such as that of " + first->name);
}

/// A report says what happened, but only a mask shows what is there now.
void settle(CaseStatus& each, const fs::path& mask, const CaseRecord* record) {
  const bool has_mask = is_file(mask);
  if (record != nullptr && record->status == "failed" && (!has_mask || record->stale_output)) {
    each.state = State::kFailed;
    each.error = record->error;
    if (has_mask) each.error += "; remove the earlier mask before you run it again";
  } else if (has_mask &&
             (each.error.empty() || (record != nullptr && record->status != "stopped"))) {
    each.state = State::kDone;
    each.error.clear();
  } else {
    each.state = each.error.empty() ? State::kMissing : State::kFailed;
  }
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
  const Dataset dataset = read_dataset_json(options.results / "dataset.json").dataset;
  const PartReports reports = merge_reports(options);
  check_outputs(options, recorded_inputs(options.results, reports));
  CohortStatus status{.reports = std::ssize(reports.files), .warnings = reports.warnings};
  Cases cases;
  if (options.input.empty()) {
    cases = recorded_cases(dataset, options.results, reports, status.warnings);
  } else {
    add_listed_cases(fs::absolute(options.input), dataset, options.results, cases);
  }
  for (auto& [name, each] : cases) {
    settle(each, options.results / (name + dataset.file_ending), record_of(reports, name));
    status.cases.push_back(std::move(each));
  }
  warn_of_other_files(status, reports);
  if (!options.manifest.empty())
    write_retry_manifest(options.manifest, dataset.channel_names.size(), status);
  if (!options.merged_report.empty()) write_merged(options.merged_report, status, reports);
  return status;
}

}  // namespace tileseg
