#include "files/digest.h"
#include "files/paths.h"
#include "formats/formats.h"
#include "outputs/preview.h"
#include "outputs/statistics.h"
#include "scan/input_identity.h"
#include "tools/study/case_description.h"
#include "tools/study/cohort_table.h"
#include "tools/study/review_page.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Status = CaseResult::Status;

void check(const DescribeOptions& options) {
  if (options.masks.empty()) throw OptionError("the masks must be named");
  if (!is_present(options.masks))
    throw InputError(options.masks.string() + ": there is no such file or folder");
  if (!options.preview && !options.statistics) throw OptionError("there is nothing to write");
  if (options.review_page && (!is_folder(options.masks) || !options.preview || !options.statistics))
    throw OptionError("a page for review needs a folder of masks, their previews and statistics");
  if (options.scans.empty() && !options.series.empty()) throw OptionError("`series` needs `input`");
  refuse_file_name_as_folder(options.output);
}

/// Predictions hold each class's position, which differs from its value if dataset.json leaves
/// gaps. Other masks hold the values, and so their classes are taken for regions of one value.
Dataset dataset_for(const MaskFolder& folder, const fs::path& first_mask) {
  Dataset dataset = folder.dataset().value_or(Dataset());
  if (!is_prediction(first_mask) && dataset.region_labels.empty())
    dataset.region_labels = dataset.foreground_labels;
  return dataset;
}

/// A run's own files are current if the labels are named by the dataset.json that it left.
std::string settings_of(const DescribeOptions& options, const fs::path& first_mask) {
  const fs::path usual = given_or_usual({}, first_mask.parent_path() / "dataset.json");
  const auto digest = [](const fs::path& file) {
    return file.empty() ? "" : digest_of_text(read_dataset_json(file).text);
  };
  const std::string names = digest(options.dataset_json.empty() ? usual : options.dataset_json);
  const bool are_the_runs = !usual.empty() && names == digest(usual) &&
                            ResultRecord(usual).standing(usual) == Standing::kOurs;
  return (are_the_runs ? "" : names) + (options.ignore_geometry ? "as-stored" : "");
}

void check_files_in_the_way(const StudyFiles& study, const std::vector<fs::path>& cohort_files,
                            DescribeContext& context) {
  context.guard.protect(context.options.scans);
  for (const fs::path& file : study.scans.named_files)
    context.guard.protect(file, "named in the manifest");
  for (const StudyCase& each : study.cases) {
    context.folder.protect({each.mask}, context.guard);
    for (const fs::path& input : each.files.inputs) context.guard.protect(place_of(input));
  }
  std::vector<std::string> objections;
  const auto weigh = [&](const fs::path& file, const ResultRecord& record) {
    if (std::string objection = context.guard.objection(file, record.standing(file));
        !objection.empty())
      objections.push_back(std::move(objection));
  };
  for (const fs::path& file : cohort_files) weigh(file, ResultRecord(file));
  for (const StudyCase& each : study.cases) {
    const ResultRecord record(each.files.output);
    // One record cannot speak for two masks of one name.
    if (record.knows_main_file() && real_path(each.files.output) != real_path(each.mask)) {
      throw OptionError(each.files.output.string() +
                        " is another result of this name; choose another output folder");
    }
    for (const OutputFile& output : context.outputs) {
      // A case whose file cannot be written for another reason fails alone, later.
      const fs::path file = each.files.path_of(output);
      if (context.guard.objection_to_path(file).empty()) weigh(file, record);
    }
  }
  refuse_run(objections);
}

void write_guarded(const fs::path& file, const std::string& text, const OutputGuard& guard) {
  StagedFiles staged(file);
  staged.write_text(file, text);
  commit_result(staged, guard, made_by("describe"));
}

/// If no case has its scan, that is said once and not held against each of them.
void warn_of_absent_scans(std::vector<Findings>& findings, std::vector<std::string>& warnings) {
  const int64_t count = std::ranges::count_if(findings, [](const Findings& each) {
    return std::ranges::count(each.notes.warnings, kNoScanWarning) > 0;
  });
  if (count == 0) return;
  warnings.push_back("no scan was found for " + counted(count, "mask") +
                     "; name the scans with `input` to get their intensities and grey values");
  if (count < std::ssize(findings)) return;
  for (Findings& each : findings) std::erase(each.notes.warnings, kNoScanWarning);
}

}  // namespace

Description describe_masks(const DescribeOptions& options, const BatchCallbacks& callbacks) {
  check(options);
  const MaskFolder folder(options.masks, options.dataset_json, options.plans_json);
  const fs::path output = options.output.empty() ? folder_of_masks(options.masks) : options.output;
  const StudyFiles study = find_study(options, folder, output);
  const fs::path& first_mask = study.cases.front().mask;
  DescribeContext context{options,
                          folder,
                          dataset_for(folder, first_mask),
                          settings_of(options, first_mask),
                          {},
                          OutputGuard(options.overwrite)};
  if (options.preview) context.outputs.push_back(preview_file());
  if (options.statistics) context.outputs.push_back(statistics_file());
  const fs::path table = output / "cohort.csv";
  const fs::path page = output / "review.html";
  std::vector<fs::path> cohort_files;
  if (options.statistics && is_folder(options.masks)) cohort_files.push_back(table);
  if (options.review_page) cohort_files.push_back(page);
  check_files_in_the_way(study, cohort_files, context);

  Description description{.warnings = study.warnings};
  std::vector<PlannedResult> planned;
  std::vector<Findings> findings;
  for (const StudyCase& each : study.cases) {
    planned.push_back({each.files.output});
    description.results.push_back({.name = each.files.name,
                                   .inputs = each.files.inputs,
                                   .output = each.files.path_of(context.outputs.front())});
    findings.push_back({.name = each.files.name, .problem = "its mask or its scan cannot be used"});
  }
  prepare_for(planned, output);
  description.results = work_on_cases(
      description.results, options.workers, callbacks, [&](size_t index, CaseResult& result) {
        findings[index] = describe_case(context, study.cases[index], result);
      });
  warn_of_absent_scans(findings, description.warnings);
  if (cohort_files.empty() ||
      std::ranges::count(description.results, Status::kStopped, &CaseResult::status) > 0)
    return description;

  for (const std::string& name : study.without_masks)
    findings.push_back({.name = name, .problem = "it has no mask"});
  std::ranges::stable_sort(findings, {}, &Findings::name);
  const Cohort cohort(std::move(findings), context.dataset);
  const std::string earlier_table = digest_of_file(table);
  write_guarded(description.cohort_table = table, cohort_table(cohort), context.guard);
  if (options.review_page) {
    write_guarded(description.review_page = page, review_page(cohort), context.guard);
  } else if (is_file(page) && digest_of_file(table) != earlier_table) {
    description.warnings.push_back(
        page.string() + " is from before these changes; `tileseg review` writes it again");
  }
  return description;
}

}  // namespace tileseg
