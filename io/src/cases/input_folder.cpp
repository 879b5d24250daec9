#include "cases/input_folder.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "cases/folder_glance.h"
#include "cases/study_cases.h"
#include "files/paths.h"
#include "files/text.h"
#include "formats/formats.h"
#include "scan/scan_view.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// An image file, or the folder or zip of a DICOM series.
struct Entry {
  fs::path path;
  std::string stem;
  std::string ending;  ///< Empty for DICOM.
};

/// A link that leads nowhere, as to a disk that is not mounted, and may stand for a series' folder.
bool is_lost_folder(const fs::path& file) { return word_ending(file).empty() && !is_present(file); }

/// The sub-folders that hold DICOM, or may. The folder itself is a series if it has images, unless
/// those only go with the sub-folders' series.
std::vector<Entry> list_series(const fs::path& folder, const FolderEntries& entries) {
  std::vector<Entry> series;
  for (const fs::path& below : entries.folders) {
    if (holds_dicom(below)) series.push_back({below, stem_of(below), {}});
  }
  if (std::ranges::any_of(entries.files, is_dicom_image) &&
      (series.empty() || !are_only_side_images(entries.files))) {
    series.push_back({folder, stem_of(folder), {}});
    return series;
  }
  for (const fs::path& file : entries.files) {
    const auto name = parse_image_name(file);
    // Half a pair is a case too, so that it fails and does not vanish.
    const bool lone_half = name && name->ending.starts_with(".img") && !is_dicom_image(file) &&
                           is_file(file) && !is_file(files_read_for(file).front());
    if (is_lost_folder(file) || lone_half) series.push_back({file, stem_of(file), {}});
  }
  return series;
}

/// A zip starts with the header of its first file, also if it is cut short.
bool starts_like_zip(const fs::path& file) {
  std::string start(4, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start == "PK\3\4";
}

/// Whether the zip holds DICOM, and is numbered as a channel of a case that has a first one. In
/// Doe_2023.zip alone, the digits are part of the name.
bool is_zipped_channel(const fs::path& zip, const std::set<std::string>& stems) {
  const std::string stem = stem_of(zip);
  if (!channel_number(stem) ||
      !stems.contains(stem.substr(0, stem.size() - kChannelSuffixLength) + channel_suffix(0)))
    return false;
  const StudySurvey survey = survey_studies({zip}, InnerZips::kIgnored);
  return !survey.studies.empty() || !survey.unreadable.empty();
}

/// Adds the zips that are channels to `scans`, and the others to `places`.
void sort_out_zips(const FolderEntries& entries, std::vector<Entry>& scans,
                   std::vector<fs::path>& places) {
  std::vector<fs::path> zips = entries.files;
  std::erase_if(zips, [](const fs::path& file) { return !is_zip(file) || !starts_like_zip(file); });
  if (zips.empty()) return;
  std::set<std::string> stems;
  for (const fs::path& file : entries.files) stems.insert(stem_of(file));
  for (const Entry& scan : scans) stems.insert(scan.stem);
  for (const fs::path& zip : zips) {
    if (is_zipped_channel(zip, stems)) {
      scans.push_back({zip, stem_of(zip), {}});
    } else {
      places.push_back(zip);
    }
  }
}

/// Takes the folders of several studies out of `series`, and adds a case for each study in them and
/// in the zips. Folders without any scan go too, unless nothing else would be left.
void sort_out_studies(const fs::path& folder, const FolderEntries& entries,
                      std::vector<Entry>& series, bool has_other_images, FoundInputs& found) {
  std::vector<fs::path> places;
  std::vector<Entry> scans;
  std::vector<Entry> without_scan;
  int64_t named_after_patients = 0;
  for (Entry& entry : std::exchange(series, {})) {
    const FolderGlance glance = glance_at(entry.path, entry.path == folder ? 0 : kMostDicomLevels);
    if (glance.has_several_studies && entry.path == folder) {
      places = {folder};  // It comes last, and holds all the others.
      scans.clear();
      named_after_patients = 0;
    } else if (glance.has_several_studies && !channel_number(entry.stem)) {
      places.push_back(entry.path);
    } else if (glance.has_no_scan && !channel_number(entry.stem)) {
      without_scan.push_back(std::move(entry));
    } else {
      named_after_patients += glance.names_patient ? 1 : 0;
      scans.push_back(std::move(entry));
    }
  }
  // A zip among the slices of a scan is most likely a copy of them.
  if (std::ranges::count(scans, folder, &Entry::path) == 0) sort_out_zips(entries, scans, places);
  if (!places.empty()) add_study_cases(places, found);
  const bool has_cases = has_other_images || !scans.empty() || !found.cases.empty();
  series = std::move(has_cases ? scans : without_scan);
  if (named_after_patients == 0) return;
  found.notices.push_back("A patient's name is in the name of " +
                          counted(named_after_patients, "folder") +
                          ", and so in that of its results. With `series`, cases are named after "
                          "their studies instead");
}

/// The DICOM series, and the files of the model's kind: pictures for a model of pictures, else the
/// other formats. Stores serve both. The other kind, usually previews, counts only where there is
/// nothing else. Studies become cases in `found` at once.
std::vector<Entry> list_images(const fs::path& folder, bool wants_pictures, FoundInputs& found) {
  const FolderEntries entries = list_folder(folder);
  std::vector<Entry> images;
  std::vector<Entry> other_kind;
  for (const fs::path& file : entries.files) {
    const auto name = parse_image_name(file);
    if (!name || name->ending.starts_with(".img")) continue;  // its .hdr stands for it
    (is_store(file) || is_picture(name->format) == wants_pictures ? images : other_kind)
        .push_back({file, name->stem, name->ending});
  }
  std::vector<Entry> series = list_series(folder, entries);
  sort_out_studies(folder, entries, series, !images.empty(), found);
  std::ranges::move(series, std::back_inserter(images));
  return images.empty() && found.cases.empty() ? other_kind : images;
}

/// Of two numbered files that differ only in their ending, the model's ending counts, as in
/// nnU-Net. Without a number, one may be the other's mask, so both stay and the case fails.
void prefer_ending(std::vector<Entry>& images, const std::string& ending) {
  std::set<std::string> preferred;
  for (const Entry& image : images) {
    if (image.ending == ending && channel_number(image.stem)) preferred.insert(image.stem);
  }
  std::erase_if(images, [&](const Entry& image) {
    return image.ending != ending && preferred.contains(image.stem);
  });
}

/// Puts a case's files, keyed by channel number (-1 for none), in order.
void order_channels(Case& found, const std::multimap<int, fs::path>& files, size_t channels) {
  for (const auto& entry : files) found.inputs.push_back(entry.second);
  const std::string first = found.inputs.front();
  if (files.size() > 1 && files.contains(-1)) {
    found.problem = first + " and " + found.inputs[1].filename().string() +
                    " would write one result; remove or rename one";
    return;
  }
  for (size_t channel = 0; channel < files.size() && !files.contains(-1); ++channel) {
    const size_t count = files.count(static_cast<int>(channel));
    if (count == 1) continue;
    found.problem = first + ": the case has " + (count == 0 ? "no" : "more than one") + " file " +
                    found.name + channel_suffix(channel);
    return;
  }
  if (files.size() > channels) {
    found.problem = first + ": the model takes " + counted(channels, "channel") +
                    ", but there is also " + found.inputs[channels].filename().string() +
                    "; if that is a case of its own, rename it";
  }
}

std::vector<Case> group_into_cases(const std::vector<Entry>& images, size_t channels) {
  std::set<std::string> stems;
  for (const Entry& image : images) stems.insert(image.stem);
  std::map<std::string, std::multimap<int, fs::path>> groups;
  for (const auto& [path, stem, ending] : images) {
    const std::optional<int> number = channel_number(stem);
    const std::string base = number ? stem.substr(0, stem.size() - kChannelSuffixLength) : "";
    // In visit_2023, the digits are part of the name.
    if (number && (std::cmp_less(*number, channels) || stems.contains(base + channel_suffix(0)))) {
      groups[base].emplace(*number, path);
    } else {
      groups[stem].emplace(-1, path);
    }
  }
  std::vector<Case> cases;
  for (const auto& [name, files] : groups) {
    order_channels(cases.emplace_back(Case{.name = name}), files, channels);
  }
  return cases;
}

/// `a.nii.gz` is a result if it lies beside `a_0000`, the DICOM folder `a` or the study `a`.
void drop_results(std::vector<Entry>& images, const std::vector<Case>& studies,
                  const std::string& ending) {
  std::set<std::string> first_channels;
  for (const Case& study : studies) first_channels.insert(study.name + channel_suffix(0));
  for (const Entry& image : images) {
    first_channels.insert(image.stem);
    if (image.ending.empty()) first_channels.insert(image.stem + channel_suffix(0));
  }
  std::erase_if(images, [&](const Entry& image) {
    const std::string name = image.stem + image.ending;
    return !image.ending.empty() && name.ends_with(ending) &&
           first_channels.contains(name.substr(0, name.size() - ending.size()) + channel_suffix(0));
  });
}

}  // namespace

FoundInputs cases_in_folder(const fs::path& folder, const Dataset& dataset,
                            const std::string& results_ending) {
  const std::string ending = lower_case(dataset.file_ending);
  const auto format = parse_image_name(ending);
  FoundInputs found;
  std::vector<Entry> images = list_images(folder, format && is_picture(format->format), found);
  prefer_ending(images, ending);
  if (!results_ending.empty()) drop_results(images, found.cases, lower_case(results_ending));
  if (images.empty() && found.cases.empty()) {
    throw InputError(folder.string() + ": there are no images in it, such as case_0000" +
                     dataset.file_ending + " or a DICOM series");
  }
  std::ranges::move(group_into_cases(images, dataset.channel_names.size()),
                    std::back_inserter(found.cases));
  return found;
}

std::vector<fs::path> passed_over_in(const fs::path& folder, const std::vector<Case>& cases,
                                     const fs::path& output) {
  std::set<fs::path> used;
  const auto use = [&](const std::vector<fs::path>& files) {
    for (const fs::path& file : files) used.insert(real_path(file));
  };
  for (const Case& each : cases) {
    use(files_written_for(each.output));
    for (const fs::path& input : each.inputs) {
      use(files_read_for(input));
      // A series may lie anywhere below one of the folder's entries.
      const fs::path within = place_of(input).lexically_relative(folder);
      if (!within.empty()) use({folder / *within.begin()});
      if (takes_spacing_file(input)) use({spacing_file(input, /*has_channel_number=*/true)});
    }
  }
  // Among results, the files of an earlier run cannot be told from strays.
  const std::string results = real_path(output);
  if (real_path(folder) == results) return {};
  const bool is_series = used.contains(real_path(folder));
  FolderEntries entries = list_folder(folder);
  std::vector<fs::path> unused = std::move(entries.files);
  if (is_series) std::erase_if(unused, is_dicom_image);
  std::ranges::copy(entries.folders, std::back_inserter(unused));
  std::erase_if(unused, [&](const fs::path& entry) {
    const fs::path real = real_path(entry);
    return used.contains(real) || results.starts_with(real.string());
  });
  return unused;
}

}  // namespace tileseg
