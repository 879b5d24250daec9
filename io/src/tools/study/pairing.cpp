#include "tools/study/pairing.h"

#include "files/paths.h"
#include "formats/formats.h"
#include "scan/input_names.h"
#include "tileseg/cohort.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// Without a dataset.json, a case may have any of the first few channels.
Dataset dataset_for_listing(const MaskFolder& folder, const DescribeOptions& options,
                            const fs::path& first_mask) {
  if (const std::optional<Dataset>& dataset = folder.dataset()) return *dataset;
  constexpr size_t kMostChannels = 16;
  const size_t channels = is_folder(options.scans) ? kMostChannels
                                                   : std::max(1 + options.further_channels.size(),
                                                              options.series.size());
  return {.channel_names = std::vector<std::string>(channels),
          .file_ending = parse_image_name(first_mask).value_or(ImageName()).ending};
}

void add_named_scans(const DescribeOptions& options, const MaskFolder& folder, StudyFiles& study) {
  const BatchOptions listing{.input = options.scans,
                             .further_channels = options.further_channels,
                             .output = folder_of_masks(options.masks),
                             .continue_prediction = true,
                             .series = options.series};
  study.scans =
      find_inputs(dataset_for_listing(folder, options, study.cases.front().mask), listing);
  std::map<std::string, const Case*> unpaired;
  for (const Case& scan : study.scans.cases) unpaired.emplace(scan.name, &scan);
  const bool is_one_pair = !is_folder(options.masks) && unpaired.size() == 1;
  for (StudyCase& each : study.cases) {
    Case& files = each.files;
    const auto scan = is_one_pair ? unpaired.begin() : unpaired.find(files.name);
    if (!files.problem.empty()) continue;
    if (scan == unpaired.end()) {
      files.problem = each.mask.string() + " has no scan of its name in " + options.scans.string();
      continue;
    }
    files.inputs = scan->second->inputs;
    files.problem = scan->second->problem;
  }
  if (!is_folder(options.masks)) return;
  for (const StudyCase& each : study.cases) unpaired.erase(each.files.name);
  for (const auto& [name, scan] : unpaired) study.without_masks.push_back(name);
}

void add_recorded_scans(const DescribeOptions& options, StudyFiles& study) {
  std::map<std::string, CaseStatus> unpaired;
  try {
    for (CaseStatus& each : cohort_status({.results = folder_of_masks(options.masks)}).cases)
      unpaired.emplace(each.name, std::move(each));
  } catch (const InputError&) {
    return;  // No run has recorded its input here, and each case will say that it has no scan.
  }
  for (StudyCase& each : study.cases) {
    const auto found = unpaired.extract(each.files.name);
    if (!found) continue;
    const CaseStatus& status = found.mapped();
    if (std::ranges::all_of(status.inputs, is_input_present)) each.files.inputs = status.inputs;
    if (status.state != CaseStatus::State::kDone)
      each.warnings.emplace_back("its mask is left from an earlier run; `tileseg status` says why");
  }
  if (!is_folder(options.masks)) return;
  for (const auto& [name, status] : unpaired) study.without_masks.push_back(name);
}

void refuse_shared_names(std::vector<StudyCase>& cases) {
  for (size_t i = 1; i < cases.size(); ++i) {
    if (cases[i - 1].files.name != cases[i].files.name) continue;
    cases[i - 1].files.problem = cases[i].files.problem =
        cases[i - 1].mask.string() + " and " + cases[i].mask.filename().string() +
        " are masks of one case; remove or rename one";
  }
}

/// In a folder that holds both, `a_0000.nii.gz` is a scan and no mask. It is known as one of the
/// named scans, or else by the mask `a` beside it.
void drop_scans_among_masks(StudyFiles& study) {
  std::set<fs::path> scans;
  std::set<std::string> names;
  for (const Case& scan : study.scans.cases) {
    for (const fs::path& input : scan.inputs) {
      if (mask_stem(input) != scan.name) scans.insert(real_path(input));
    }
  }
  for (const StudyCase& each : study.cases) {
    names.insert(each.files.name);
    for (const fs::path& input : each.files.inputs) {
      if (real_path(input) != real_path(each.mask)) scans.insert(real_path(input));
    }
  }
  const auto is_scan = [&](const StudyCase& each) {
    const std::string& name = each.files.name;
    const std::string base =
        name.substr(0, name.size() - std::min(name.size(), kChannelSuffixLength));
    return scans.contains(real_path(each.mask)) ||
           (channel_number(name) && names.contains(base) &&
            names.contains(base + channel_suffix(0)) && !ResultRecord(each.mask).knows_main_file());
  };
  if (!std::ranges::all_of(study.cases, is_scan)) std::erase_if(study.cases, is_scan);
}

}  // namespace

StudyFiles find_study(const DescribeOptions& options, const MaskFolder& folder,
                      const fs::path& output) {
  StudyFiles study;
  for (const fs::path& mask : folder.list(options.masks)) {
    // One mask of a folder of results has its files where the run put them.
    const bool has_own_output =
        !is_folder(options.masks) && !is_file(mask.parent_path() / kArgumentsFile);
    study.cases.push_back({mask,
                           {.name = mask_stem(mask),
                            .output = output / mask.filename(),
                            .has_own_output = has_own_output}});
  }
  std::ranges::stable_sort(study.cases, {}, [](const StudyCase& each) { return each.files.name; });
  refuse_shared_names(study.cases);
  if (options.scans.empty()) {
    add_recorded_scans(options, study);
  } else {
    add_named_scans(options, folder, study);
  }
  drop_scans_among_masks(study);
  if (!study.without_masks.empty()) {
    study.warnings.push_back("there is no mask for " + counted(study.without_masks.size(), "scan") +
                             ", such as " + study.without_masks.front());
  }
  return study;
}

}  // namespace tileseg
