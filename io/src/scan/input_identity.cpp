#include "scan/input_identity.h"

#include <sys/stat.h>

#include <utility>

#include "files/digest.h"
#include "files/paths.h"
#include "formats/dicom/series_choice.h"
#include "formats/formats.h"
#include "formats/zarr/ome_zarr.h"
#include "scan/scan_view.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// Without hidden files, and as deep as a DICOM series is looked for.
std::vector<fs::path> files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  std::vector<fs::path> folders{folder};
  for (int level = 0; level <= kMostDicomLevels; ++level) {
    for (const fs::path& each : std::exchange(folders, {})) {
      try {
        const FolderEntries entries = list_folder(each);
        files.insert(files.end(), entries.files.begin(), entries.files.end());
        folders.insert(folders.end(), entries.folders.begin(), entries.folders.end());
      } catch (const InputError&) {
        files.push_back(each);  // Reading the scan says what is wrong with it.
      }
    }
  }
  return files;
}

/// The time of the last change of any kind counts too, since no copy can keep that.
std::string facts_of(const fs::path& file) {
  struct stat facts{};
  stat(file.c_str(), &facts);
  std::string text = file.filename();
  for (const int64_t number : {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec,
                               facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec})
    text += '/' + std::to_string(number);
  return text;
}

std::string stamp_of(const fs::path& place, const std::vector<fs::path>& files) {
  std::string text = place;
  for (const fs::path& file : files)
    text += (is_store(file) ? digest_of_tree(file, facts_of) : facts_of(file)) + '\n';
  return digest_of_text(text);
}

/// In a folder only DICOM images count, so that results or notes may be put beside them.
bool is_source_image(const fs::path& file) try {
  if (!is_dicom_image(file)) return false;
  return !has_dicom_ending(file) || !examine_file({file}).header.is_own_result;
} catch (const InputError&) {
  return true;
}

std::string digest_of_digests(std::vector<std::string> digests, bool is_series) {
  if (digests.size() == 1) return digests.front();
  if (is_series) std::ranges::sort(digests);  // The names of a series' files say nothing.
  std::string all;
  for (const std::string& digest : digests) all += digest + '\n';
  return digest_of_text(all);
}

std::string contents_of(std::vector<fs::path> files, bool in_folder) {
  if (in_folder) std::erase_if(files, std::not_fn(is_source_image));
  std::vector<std::string> digests(files.size());
  std::ranges::transform(files, digests.begin(), digest_of_file);
  return digest_of_digests(std::move(digests), in_folder);
}

/// One patient's CD after another's has the same path, but not the same series.
std::string series_among(const std::vector<fs::path>& files) try {
  const auto image = std::ranges::find_if(files, is_source_image);
  return image == files.end() ? "" : examine_file({*image}).header.series;
} catch (const InputError&) {
  return {};
}

const InputIdentity* known_by(const std::string& stamp, const std::vector<InputIdentity>& known) {
  const auto same = std::ranges::find(known, stamp, &InputIdentity::stamp);
  return same == known.end() ? nullptr : &*same;
}

/// Only the chosen series counts, whatever else its folder or archive holds.
InputIdentity identify_series(const fs::path& input, const std::vector<InputIdentity>& known) try {
  const fs::path place = real_path(input);
  const bool is_zipped = is_zip(place_of(input));
  std::string stamp = is_zipped ? stamp_of(place, {place_of(input)}) : "";
  if (const InputIdentity* same = known_by(stamp, known); same != nullptr && is_zipped)
    return *same;
  const IndexedSeries series = series_of(input);
  if (!is_zipped) stamp = stamp_of(place, {series.images.begin(), series.images.end()});
  if (const InputIdentity* same = known_by(stamp, known)) return *same;
  std::vector<std::string> digests;
  for (const DicomFile& file : files_of(series)) digests.push_back(file.digest());
  return {digest_of_text(place.native() + series.first().series), stamp,
          digest_of_digests(std::move(digests), /*is_series=*/true)};
} catch (const InputError&) {
  // No series can be chosen, so all of a zip counts. Reading the scan says what is wrong with it.
  const fs::path place = real_path(input);
  return {digest_of_text(place.native()), stamp_of(place, {}), digest_of_file(input)};
}

/// Only the level that is read counts, whatever labels or tables the store holds beside it.
std::vector<fs::path> files_of_store(const fs::path& store) try {
  const ZarrImage image = open_zarr_image(store);
  if (image.attributes.empty()) return {image.array};
  return {image.array, image.attributes};
} catch (const InputError&) {
  return {store};  // Reading the scan says what is wrong with it.
}

InputIdentity identify_one(const fs::path& input, const std::vector<InputIdentity>& known) {
  if (is_series_path(input) || is_dicom_archive(input)) return identify_series(input, known);
  const bool in_folder = is_folder(input);
  const std::vector<fs::path> files = in_folder ? files_below(input) : files_of_input(input);
  const fs::path place = real_path(input);
  const std::string stamp = stamp_of(place, files);
  if (const InputIdentity* same = known_by(stamp, known)) return *same;
  return {digest_of_text(place.native() + series_among(files)), stamp,
          contents_of(files, in_folder)};
}

}  // namespace

std::vector<fs::path> files_of_input(const fs::path& input) {
  std::vector<fs::path> files = is_store(input) ? files_of_store(input) : files_read_for(input);
  if (takes_spacing_file(input) && is_file(spacing_file(input, /*has_channel_number=*/true)))
    files.push_back(spacing_file(input, /*has_channel_number=*/true));
  return files;
}

std::vector<InputIdentity> identify(const std::vector<fs::path>& inputs,
                                    const std::vector<InputIdentity>& known) {
  std::vector<InputIdentity> identities;
  identities.reserve(inputs.size());
  for (const fs::path& input : inputs) identities.push_back(identify_one(input, known));
  return identities;
}

}  // namespace tileseg
