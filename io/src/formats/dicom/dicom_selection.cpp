#include "formats/dicom/dicom_selection.h"

#include <map>

#include "formats/dicom/dicom_folder.h"
#include "input_text.h"
#include "tileseg/errors.h"
#include "vector3.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

using Series = std::vector<DicomHeader>;

size_t frame_count(const Series& series) {
  size_t count = 0;
  for (const DicomHeader& image : series) count += image.frames.size();
  return count;
}

/// What the series is taken for where it lies beside a volume. Empty if it may be one itself.
std::string side_kind(const Series& series) {
  constexpr size_t kMostKeyImages = 4;
  // A damaged file's frames are not known.
  if (std::ranges::any_of(series, [](const DicomHeader& image) { return !image.fault.empty(); }))
    return {};
  const size_t frames = frame_count(series);
  if (frames == 1) return "a lone image of another series";
  if (frames <= kMostKeyImages && std::ranges::all_of(series, &DicomHeader::secondary))
    return "a key image";
  const auto is_picture = [](const DicomHeader& image) {
    const DicomFrame& frame = image.frames.front();
    return !frame.position && (image.frames.size() == 1 || !frame.depth);
  };
  return std::ranges::all_of(series, is_picture) ? "a picture without a position" : "";
}

/// Without the images that are never a scan.
std::vector<Series> group_by_series(std::vector<DicomHeader> images) {
  std::map<std::string, Series> by_name;
  for (DicomHeader& image : images) {
    if (image.no_scan.empty()) by_name[image.series].push_back(std::move(image));
  }
  std::vector<Series> groups;
  groups.reserve(by_name.size());
  for (auto& entry : by_name) groups.push_back(std::move(entry.second));
  std::ranges::stable_sort(groups, std::greater(), frame_count);
  return groups;
}

[[noreturn]] void refuse_several(const std::vector<Series>& groups, const fs::path& input) {
  constexpr size_t kMostNamed = 8;
  std::string list;
  for (const Series& series : std::span(groups).first(std::min(kMostNamed, groups.size()))) {
    list += series[0].title + " (" + counted(series.size(), "file") + ", such as " +
            series[0].file.lexically_relative(input).string() + "), ";
  }
  throw InputError("it holds " + std::to_string(groups.size()) + " DICOM series: " + list +
                   (groups.size() > kMostNamed ? "and more; " : "so ") +
                   "put each in a folder of its own, or name the one that is meant");
}

bool are_parallel(const DicomHeader& a, const DicomHeader& b) {
  constexpr double kLargestAngle = 0.1;
  const auto& first = a.frames.front().orientation;
  const auto& second = b.frames.front().orientation;
  if (!first || !second) return !first && !second;
  return length(cross(cross((*first)[0], (*first)[1]), cross((*second)[0], (*second)[1]))) <
         kLargestAngle;
}

/// Workstations add one picture to a reformatted series that shows where its planes lie.
void pass_over_reference_image(Selection& selection) {
  Series& series = selection.scan;
  if (series.size() < 4) return;
  const DicomHeader& usual = series[are_parallel(series[0], series[1]) ? 0 : 2];
  const auto is_odd = [&](const DicomHeader& image) { return !are_parallel(image, usual); };
  const auto odd = std::ranges::find_if(series, is_odd);
  if (std::ranges::count_if(series, is_odd) != 1 || !odd->derived || odd->frames.size() > 1 ||
      !odd->fault.empty())
    return;
  selection.passed_over.push_back({odd->file, "a reference image across the slices"});
  series.erase(odd);
}

}  // namespace

bool may_hold_volume(const std::vector<DicomHeader>& images) {
  return std::ranges::any_of(group_by_series(images),
                             [](const Series& series) { return side_kind(series).empty(); });
}

Selection select_scan(std::vector<DicomHeader> images, const fs::path& input) {
  Selection selection;
  for (const DicomHeader& image : images) {
    if (!image.no_scan.empty()) selection.passed_over.push_back({image.file, image.no_scan});
  }
  std::vector<Series> groups = group_by_series(std::move(images));
  if (groups.empty()) {
    const auto& [file, kind] = selection.passed_over.front();
    throw InputError(file_prefix(file, input) + "it is " + kind +
                     ", and there is no scan beside it; name the folder of the scan's series");
  }
  for (const Series& other : std::span(groups).subspan(1)) {
    const std::string kind = side_kind(other);
    if (kind.empty() || !side_kind(groups.front()).empty()) refuse_several(groups, input);
    for (const DicomHeader& image : other) selection.passed_over.push_back({image.file, kind});
  }
  selection.scan = std::move(groups.front());
  pass_over_reference_image(selection);
  return selection;
}

}  // namespace tileseg
