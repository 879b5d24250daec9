#include <set>
#include <span>

#include "batch/cohort/part_reports.h"
#include "batch/cohort/retry_manifest.h"
#include "batch/latest_run.h"
#include "batch/overwrite_order.h"
#include "cases/cases.h"
#include "cases/manifest.h"
#include "files/json_file.h"
#include "files/paths.h"
#include "files/staged_files.h"
#include "formats/formats.h"
#include "scan/input_identity.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using State = CaseStatus::State;
using Cases = std::map<std::string, CaseStatus>;

constexpr std::array kStateNames{"done", "failed", "missing"};

/// Both files tell by their contents whether they are ours, so they need no record.
void check_outputs(const StatusOptions& options, const std::vector<fs::path>& inputs,
                   const PartReports& reports) {
  OutputGuard guard(options.overwrite);
  // Tasks that have yet to start would divide other cases between them.
  for (const fs::path& input : inputs) guard.protect(input, "a run's input");
  guard.protect(options.input);
  for (const fs::path& report : reports.files) guard.protect(report);
  const auto check = [&](const fs::path& file, bool is_ours) {
    const Standing found = is_ours ? Standing::kOurs : Standing::kUnknown;
    refuse<OptionError>(guard.objection(file, is_present(file) ? found : Standing::kAbsent));
  };
  if (const fs::path& file = options.manifest; !file.empty()) {
    if (!is_manifest(file))
      throw OptionError(file.string() + ": a manifest's name ends in .csv or .tsv");
    check(file, is_file(file) && is_unedited_retry_manifest(file));
  }
  if (const fs::path& file = options.merged_report; !file.empty()) {
    const Json earlier = json_in(file);
    check(file, earlier.contains("format") && earlier["format"] == "tileseg-status");
  }
}

std::vector<fs::path> recorded_inputs(const fs::path& results, const PartReports& reports) {
  std::vector<fs::path> inputs = reports.inputs;
  fs::path latest = read_latest_run(results).input;
  if (latest.empty() && reports.files.empty()) {
    const Json arguments = json_in(results / kArgumentsFile);
    const char* key = "list_of_lists_or_source_folder";
    if (arguments.contains(key) && arguments[key].is_string())
      latest = arguments[key].get<fs::path>();
  }
  // nnU-Net's file does not say where a relative path starts.
  if (latest.is_absolute() && std::ranges::count(inputs, real_path(latest), real_path) == 0)
    inputs.push_back(latest);
  return inputs;
}

/// Files that exist although the case has a problem are ambiguous, and a manifest that listed them
/// in order would settle the matter by chance.
std::vector<fs::path> unambiguous_inputs(const Case& found, const fs::path& listed_in) {
  if (found.problem.empty()) return found.inputs;
  std::vector<fs::path> inputs = found.inputs;
  std::ranges::replace(inputs, listed_in, fs::path());  // which stands for an empty cell
  return std::ranges::all_of(inputs, is_input_present) ? std::vector<fs::path>() : inputs;
}

/// A later input, such as a corrected manifest, outranks an earlier one where it is sound and does
/// not merely lack channels that have turned up since.
bool outranks(const Case& later, const CaseStatus& earlier) {
  const bool lacks_channels =
      later.inputs.size() < earlier.inputs.size() &&
      std::ranges::equal(later.inputs, std::span(earlier.inputs).first(later.inputs.size()));
  return later.problem.empty() && (!lacks_channels || !earlier.error.empty());
}

/// Returns the selectors of the latest run on this input. One that no run names may have moved, so
/// it gets those of the latest run of all.
std::vector<std::string> series_for(const fs::path& input, const fs::path& results,
                                    const PartReports& reports) {
  const LatestRun latest = read_latest_run(results);
  const auto recorded = reports.series.find(real_path(input));
  const bool is_latest = !latest.input.empty() && real_path(latest.input) == real_path(input);
  return is_latest || recorded == reports.series.end() ? latest.series : recorded->second;
}

void add_listed_cases(const fs::path& input, const Dataset& dataset, const fs::path& results,
                      const PartReports& reports, Cases& cases) {
  const LatestRun latest = read_latest_run(results);
  const BatchOptions run{.input = input,
                         .output = results,
                         .continue_prediction = true,
                         .series = series_for(input, results, reports),
                         .format = latest.ending,
                         .level = latest.level};
  for (const Case& found : find_inputs(dataset, run).cases) {
    if (cases.contains(found.name) && !outranks(found, cases[found.name])) continue;
    cases[found.name] = {
        .name = found.name, .inputs = unambiguous_inputs(found, input), .error = found.problem};
  }
}

const CaseRecord* record_of(const PartReports& reports, const std::string& name) {
  const auto found = reports.cases.find(as_in_json(name));
  return found == reports.cases.end() ? nullptr : &found->second;
}

/// Those of the runs' inputs, and those that only a report still names.
Cases recorded_cases(const Dataset& dataset, const fs::path& results, const PartReports& reports,
                     std::vector<std::string>& warnings) {
  Cases cases;
  for (const fs::path& input : recorded_inputs(results, reports)) {
    try {
      add_listed_cases(input, dataset, results, reports, cases);
    } catch (const InputError& error) {
      warnings.push_back(error.what() +
                         std::string("; its cases count only if a report names them"));
    }
  }
  std::set<std::string> listed;
  for (const auto& [name, each] : cases) listed.insert(as_in_json(name));
  for (const auto& [name, record] : reports.cases) {
    if (listed.contains(name)) continue;
    // It may have failed because its files were ambiguous.
    cases[name] = {name, record.status == "failed" ? std::vector<fs::path>() : record.inputs};
  }
  if (cases.empty()) {
    throw InputError(results.string() + ": no run has recorded an input that can be found; " +
                     "name the cohort's folder or manifest with `input`");
  }
  return cases;
}

/// A cohort that has moved does not count, since its old files are gone.
bool made_from_other_files(const CaseStatus& each, const CaseRecord* record) {
  return each.state == State::kDone && record != nullptr && record->status == "written" &&
         !each.inputs.empty() && record->inputs != each.inputs &&
         std::ranges::all_of(record->inputs, is_input_present) &&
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

/// A mask from other weights, settings or scans does not make its case done.
void reopen_if_outdated(CaseStatus& each, const fs::path& mask, const std::string& recipe,
                        const OverwriteOrder& order) {
  if (each.state != State::kDone) return;
  const ResultRecord record(mask);
  const bool can_compare =
      !record.scan().empty() && std::ranges::all_of(each.inputs, is_input_present);
  if (!order.covers(mask, record) &&
      !record.is_outdated(recipe, can_compare ? identify(each.inputs, record.scan())
                                              : std::vector<InputIdentity>()))
    return;
  each.state = State::kMissing;
  each.error =
      "its mask is from other weights or settings than the latest run's, or from another scan";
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
  check_outputs(options, recorded_inputs(options.results, reports), reports);
  CohortStatus status{.reports = std::ssize(reports.files), .warnings = reports.warnings};
  Cases cases;
  if (options.input.empty()) {
    cases = recorded_cases(dataset, options.results, reports, status.warnings);
  } else {
    add_listed_cases(fs::absolute(options.input), dataset, options.results, reports, cases);
  }
  const LatestRun latest = read_latest_run(options.results);
  const OverwriteOrder order(options.results, latest.recipe);
  for (auto& [name, each] : cases) {
    const fs::path mask = options.results / (name + latest.ending_or(dataset.file_ending));
    settle(each, mask, record_of(reports, name));
    reopen_if_outdated(each, mask, latest.recipe, order);
    status.cases.push_back(std::move(each));
  }
  warn_of_other_files(status, reports);
  if (!options.manifest.empty())
    write_retry_manifest(options.manifest, dataset.channel_names.size(), status);
  if (!options.merged_report.empty()) write_merged(options.merged_report, status, reports);
  return status;
}

}  // namespace tileseg
