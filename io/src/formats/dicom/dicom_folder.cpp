#include "formats/dicom/dicom_folder.h"

#include <numeric>
#include <set>

#include "files/paths.h"
#include "files/text.h"
#include "formats/dicom/dicom_directory.h"
#include "formats/dicom/dicom_selection.h"
#include "formats/formats.h"
#include "zip_archive.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDigits = "0123456789";

/// Whether the folder is one of the file system's own, which are closed to users.
bool is_system_folder(const fs::path& folder) {
  const std::string name = folder.filename();
  return name == "lost+found" || name == "System Volume Information" || name == "$RECYCLE.BIN";
}

/// Some scanners end their slices in .img, as Analyze does the data that goes with a .hdr.
bool may_be_dicom(const fs::path& file) {
  const auto name = parse_image_name(file);
  if (!name) return !is_store(file);
  return name->ending == ".img" && (!is_file(file) || !is_file(files_read_for(file).front()));
}

std::string without_digits(const fs::path& file) {
  std::string name = file.filename();
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

/// Returns the path without the ending that a program gives a file while it copies it.
fs::path final_name(const fs::path& file) {
  const std::set<std::string> endings{".part",     ".partial",    ".filepart", ".crdownload",
                                      ".download", ".incomplete", ".tmp",      ".temp"};
  return endings.contains(word_ending(file)) ? file.parent_path() / file.stem() : file;
}

/// Programs leave empty files such as done_20240101 to tell each other how far they are.
bool has_marker_name(const fs::path& file) {
  const std::string name = lower_case(file.filename());
  return std::ranges::any_of(
      std::array{"done", "complete", "finish", "success", "ready", "lock", "keep", "marker", "flag",
                 "stamp", "sent", "received", "transfer", "copied", "exported", "processed"},
      [&](const char* word) { return name.find(word) != std::string::npos; });
}

/// Whether the file is named like a slice, with a number and no ending of another kind of file.
bool has_slice_name(const fs::path& file) {
  const std::string ending = word_ending(file);
  return has_dicom_ending(file) ||
         (file.filename().string().find_first_of(kDigits) != std::string::npos &&
          (ending.empty() || ending == ".img") && !has_marker_name(file));
}

/// How the images of one folder are named.
class SliceNames {
 public:
  void add(const fs::path& file) {
    names_.push_back(file.filename());
    patterns_.insert(without_digits(file));
    endings_.insert(word_ending(file));
  }

  /// Whether a file that is no image stands where a slice would. A blank one needs less likeness.
  bool misses(const fs::path& unreadable, bool blank) const {
    const fs::path file = final_name(unreadable);
    const std::string name = file.filename();
    if (std::ranges::count(names_, name) > 0) return false;  // A later copy of it has arrived.
    if (has_dicom_ending(file) || patterns_.contains(without_digits(file))) return true;
    if (!endings_.empty() && !endings_.contains(word_ending(file))) return false;
    if (blank && has_slice_name(file)) return true;
    // Some archives count in letters, or make up names of one length.
    return !has_marker_name(file) && std::ranges::any_of(names_, [&](const std::string& slice) {
      return slice.size() == name.size() &&
             (blank || std::inner_product(slice.begin(), slice.end(), name.begin(), 0, std::plus(),
                                          std::not_equal_to()) == 1);
    });
  }

 private:
  std::vector<std::string> names_;
  std::set<std::string> patterns_;
  std::set<std::string> endings_;
};

std::string why_unreadable(const DicomFile& file, const ExaminedFile& examined) {
  if (!examined.error.empty()) return "it cannot be opened (" + examined.error + ")";
  return file.size() == 0 ? "it is empty" : "it has no DICOM header";
}

/// Returns the folder from which the files of an input are named. A zip counts as a folder.
fs::path root_of(const fs::path& input) {
  fs::path place = place_of(input);
  if (!is_dicom_archive(place) || is_zip(place)) return place;
  return place.has_parent_path() ? place.parent_path() : ".";
}

class Walk {
 public:
  Walk(fs::path root, const DicomVisitor& visitor) : root_(std::move(root)), visitor_(visitor) {}

  /// The files lie in one folder.
  void visit_files(const std::vector<DicomFile>& files) {
    SliceNames slices;
    std::vector<std::pair<DicomFile, ExaminedFile>> others;
    for (const DicomFile& file : files) {
      if (visitor_.on_zip && !file.zip && is_zip(file.path)) visitor_.on_zip(file.path);
      std::optional<ExaminedFile> examined = examine(file);
      if (!examined) continue;
      if (examined->content == FileContent::kImage) {
        slices.add(file.path);
        visitor_.on_image(sharing_tags(std::move(examined->header)));
      } else if (examined->content != FileContent::kDicomWithoutImage) {
        others.emplace_back(file, std::move(*examined));
      } else if (visitor_.on_object && examined->header.has_series_uid) {
        visitor_.on_object(std::move(examined->header));
      }
    }
    std::erase_if(others, [&](const auto& other) {
      const auto& [file, examined] = other;
      return !slices.misses(file.path, examined.content == FileContent::kBlank);
    });
    if (others.empty()) return;
    const auto& [file, examined] = others.front();
    const std::string all = ", and " + counted(others.size(), "such file") + " cannot be read";
    report(file.path,
           "it is named like a slice, but " + why_unreadable(file, examined) +
               (others.size() > 1 ? all : "") +
               "; copy the series again, or remove what is no part of it",
           /*is_guess=*/!has_dicom_ending(file.path));
  }

  void visit_folder(const fs::path& folder, int levels) {    // NOLINT(misc-no-recursion)
    if (!visited_.insert(real_path(folder)).second) return;  // A link has led here again.
    std::error_code error;
    if (const fs::directory_iterator opened(folder, error); error) {
      visitor_.on_fault({folder, file_prefix(folder, root_) + "the folder cannot be listed (" +
                                     error.message() +
                                     "); make it readable, or move it out of the input"});
      return;
    }
    const FolderEntries entries = list_folder(folder);
    visit_files(on_disk(entries.files));
    for (const fs::path& below : entries.folders) {
      if (levels > 0 && !is_system_folder(below)) visit_folder(below, levels - 1);
    }
  }

  void visit_zip() {
    const auto zip = open_dicom_zip(root_);
    std::map<fs::path, std::vector<DicomFile>> by_folder;
    for (const auto& entry : zip->entries()) {
      const fs::path name = entry.first;
      const auto is_hidden = [](const fs::path& part) {
        return (part.string().starts_with('.') && part != "..") || part == "__MACOSX";
      };
      if (std::ranges::none_of(name, is_hidden))
        by_folder[name.parent_path()].push_back({root_ / name, zip});
    }
    for (const auto& folder : by_folder) visit_files(folder.second);
  }

  void report(const fs::path& file, const std::string& fault, bool is_guess = false) const {
    visitor_.on_fault({file.parent_path(), file_prefix(file, root_) + fault, is_guess});
  }

  static std::vector<DicomFile> on_disk(const std::vector<fs::path>& paths) {
    std::vector<DicomFile> files;
    files.reserve(paths.size());
    for (const fs::path& path : paths) files.push_back({path});
    return files;
  }

 private:
  std::optional<ExaminedFile> examine(const DicomFile& file) const try {
    if (!may_be_dicom(file.path)) return std::nullopt;
    return examine_file(file);
  } catch (const InputError& error) {
    report(file.path, error.what());
    return std::nullopt;
  }

  DicomHeader sharing_tags(DicomHeader header) {
    if (last_tags_ && *last_tags_ == *header.inherited) header.inherited = last_tags_;
    last_tags_ = header.inherited;
    return header;
  }

  fs::path root_;
  const DicomVisitor& visitor_;
  std::set<std::string> visited_;
  std::shared_ptr<const InheritedTags> last_tags_;
};

/// Returns a visitor that gathers the images, and throws InputError at a fault.
DicomVisitor gathering(std::vector<DicomHeader>& images) {
  return {.on_image = [&images](DicomHeader header) { images.push_back(std::move(header)); },
          .on_fault = [](const DicomFault& fault) { throw InputError(fault.message); }};
}

std::optional<DicomHeader> sound_image(const fs::path& file) try {
  if (!may_be_dicom(file)) return std::nullopt;
  ExaminedFile examined = examine_file({file});
  if (examined.content != FileContent::kImage) return std::nullopt;
  return std::move(examined.header);
} catch (const InputError&) {
  return std::nullopt;
}

bool is_image_or_lost_slice(const fs::path& file) {
  return is_dicom_image(file) || (may_be_dicom(file) && has_slice_name(final_name(file)) &&
                                  examine_file({file}).content == FileContent::kBlank);
}

bool holds_dicom_within(const fs::path& folder, int levels) try {  // NOLINT(misc-no-recursion)
  if (is_system_folder(folder)) return false;
  const FolderEntries entries = list_folder(folder);
  if (std::ranges::any_of(entries.files, is_image_or_lost_slice)) return true;
  for (const fs::path& below : entries.folders) {  // NOLINT(readability-use-anyofallof)
    if (levels > 0 && holds_dicom_within(below, levels - 1)) return true;
  }
  return false;
} catch (const InputError&) {
  return true;  // The folder may hold images, and reading it will report the error.
}

}  // namespace

std::string name_within(const fs::path& file, const fs::path& input) {
  return file.lexically_relative(root_of(input));
}

std::string file_prefix(const fs::path& file, const fs::path& input) {
  return file == input ? "" : name_within(file, input) + ": ";
}

bool is_zip(const fs::path& path) { return word_ending(path) == ".zip" && !is_folder(path); }

bool is_dicom_archive(const fs::path& path) {
  return is_zip(path) || (lower_case(path.filename()) == "dicomdir" && !is_folder(path));
}

bool is_dicom_image(const fs::path& file) try {
  if (!may_be_dicom(file)) return false;
  const FileContent content = examine_file({file}).content;
  return content == FileContent::kImage ||
         (has_dicom_ending(file) && content != FileContent::kDicomWithoutImage);
} catch (const InputError&) {
  return true;
}

bool holds_dicom(const fs::path& folder) { return holds_dicom_within(folder, kMostDicomLevels); }

bool are_only_side_images(const std::vector<fs::path>& files) try {
  std::vector<DicomHeader> images;
  const DicomVisitor visitor = gathering(images);
  Walk({}, visitor).visit_files(Walk::on_disk(files));
  return !may_hold_volume(images);
} catch (const InputError&) {
  return false;
}

void walk_dicom(const fs::path& place, int levels, const DicomVisitor& visitor) {
  const fs::path root = root_of(place);
  Walk walk(root, visitor);
  if (is_zip(place)) {
    walk.visit_zip();
    return;
  }
  if (is_dicom_archive(place)) {
    for (const fs::path& file : files_missing_from(root / place.filename()))
      walk.report(file,
                  "the DICOMDIR lists it, but it is not there; copy the medium again, or name "
                  "its folder to read it without the index");
  }
  walk.visit_folder(root, levels);
}

std::vector<DicomHeader> find_dicom_images(const fs::path& input) {
  std::vector<DicomHeader> images;
  if (is_dicom_archive(input)) {
    walk_dicom(input, kAllLevels, gathering(images));
  } else if (is_folder(input)) {
    walk_dicom(input, kMostDicomLevels, gathering(images));
  } else if (ExaminedFile examined = examine_file({input});
             examined.content == FileContent::kImage) {
    images.push_back(std::move(examined.header));
  } else if (examined.content != FileContent::kDicomWithoutImage) {
    throw InputError(why_unreadable({input}, examined));
  }
  if (images.empty()) throw InputError("it holds no DICOM image");
  return images;
}

// NOLINTNEXTLINE(misc-no-recursion)
std::vector<DicomHeader> sample_dicom_images(const fs::path& folder, int levels) try {
  std::vector<DicomHeader> images;
  const FolderEntries entries = list_folder(folder);
  const std::vector<fs::path>& files = entries.files;
  // The search goes on from each of the three places, since a note may lie there.
  constexpr size_t kLongestSearch = 4;
  const size_t last = files.size() - 1;
  std::set<size_t> seen;
  for (const size_t start : {size_t{0}, last / 2, last}) {
    for (size_t step = 0; step < std::min(kLongestSearch, files.size()); ++step) {
      const size_t i = start == last ? last - step : (start + step) % files.size();
      auto image = seen.insert(i).second ? sound_image(files[i]) : std::nullopt;
      if (!image) continue;
      images.push_back(std::move(*image));
      break;
    }
  }
  for (const fs::path& below : entries.folders) {
    if (levels > 0)
      std::ranges::move(sample_dicom_images(below, levels - 1), std::back_inserter(images));
  }
  return images;
} catch (const InputError&) {
  return {};
}

}  // namespace tileseg
