// DICOM files as one volume, with the values and geometry of SimpleITK's series reader. That
// reader spreads whatever slices it is given evenly, so their positions are checked here.
#include <algorithm>
#include <map>
#include <numbers>

#include "formats/dicom/dicom_header.h"
#include "formats/formats.h"
#include "input_text.h"
#include "paths.h"
#include "tileseg/errors.h"
#include "vector3.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// How far below a folder its series may lie, as in patient/DICOM/study/series.
constexpr int kMostLevels = 4;

struct Slice {
  size_t file = 0;  ///< Its index among the headers.
  int64_t frame = 0;
  Vector3 position{};
};

/// The result of `call`, whose InputError is given the name of the file within a folder.
template <class Call>
auto naming(const fs::path& file, const fs::path& input, Call call) try {
  return call();
} catch (const InputError& error) {
  if (file == input) throw;
  throw InputError(file.lexically_relative(input).string() + ": " + error.what());
}

/// The headers of the images in the folder or, if it has none, of those in its sub-folders.
// NOLINTNEXTLINE(misc-no-recursion)
void collect_headers(const fs::path& folder, const fs::path& input, int levels,
                     std::vector<DicomHeader>& headers) {
  const FolderEntries entries = list_folder(folder);
  const size_t before = headers.size();
  for (const fs::path& file : entries.files) {
    if (parse_image_name(file)) continue;
    if (auto header = naming(file, input, [&] { return read_dicom_header(file); }))
      headers.push_back(std::move(*header));
  }
  if (headers.size() > before || levels == 0) return;
  for (const fs::path& below : entries.folders) collect_headers(below, input, levels - 1, headers);
}

bool holds_dicom_within(const fs::path& folder, int levels) try {  // NOLINT(misc-no-recursion)
  const FolderEntries entries = list_folder(folder);
  if (std::ranges::any_of(entries.files, is_dicom_image)) return true;
  for (const fs::path& below : entries.folders) {  // NOLINT(readability-use-anyofallof)
    if (levels > 0 && holds_dicom_within(below, levels - 1)) return true;
  }
  return false;
} catch (const InputError&) {
  return false;  // a folder that is closed to us, such as lost+found
}

void require_one_series(const std::vector<DicomHeader>& headers, const fs::path& folder) {
  std::map<std::string, std::vector<const DicomHeader*>> series;
  for (const DicomHeader& header : headers) series[header.series].push_back(&header);
  if (series.size() == 1) return;
  constexpr size_t kMostNamed = 8;
  std::string list;
  for (size_t named = 0; const auto& [uid, members] : series) {
    if (named++ == kMostNamed) break;
    list += members[0]->title + " (" + counted(members.size(), "file") + ", such as " +
            members[0]->file.lexically_relative(folder).string() + "), ";
  }
  throw InputError("it holds " + std::to_string(series.size()) + " DICOM series: " + list +
                   (series.size() > kMostNamed ? "and more; " : "so ") +
                   "put each in a folder of its own");
}

void require_alike(const DicomHeader& header, const DicomHeader& first) {
  constexpr double kTolerance = 1e-3;
  const auto alike = [](const std::vector<double>& a, const std::vector<double>& b) {
    return std::ranges::equal(a, b,
                              [](double x, double y) { return std::abs(x - y) < kTolerance; });
  };
  const auto require = [&](bool same, const std::string& what) {
    if (same) return;
    throw InputError(header.file.filename().string() + " and " + first.file.filename().string() +
                     " differ in " + what + ", so they are not slices of one volume");
  };
  require(header.rows == first.rows && header.columns == first.columns, "size");
  require(alike(header.orientation, first.orientation), "orientation");
  require(alike(header.pixel_spacing, first.pixel_spacing), "pixel spacing");
}

/// In order along `normal`. A lone file whose frames have no positions keeps its order.
std::vector<Slice> sorted_slices(const std::vector<DicomHeader>& headers, const Vector3& normal) {
  std::vector<Slice> slices;
  for (size_t file = 0; file < headers.size(); ++file) {
    const DicomHeader& header = headers[file];
    require_alike(header, headers.front());
    if (header.positions.empty() && headers.size() > 1) {
      throw InputError(header.file.filename().string() +
                       " has no image position, so the slices cannot be put in order");
    }
    for (int64_t frame = 0; const Vector3& position : header.positions)
      slices.push_back({file, frame++, position});
  }
  std::ranges::stable_sort(slices, {}, [&](const Slice& s) { return dot(s.position, normal); });
  return slices;
}

void require_even_steps(const std::vector<Slice>& slices, const std::vector<DicomHeader>& headers,
                        const Vector3& normal) {
  const auto name = [&](size_t i) {
    const DicomHeader& header = headers[slices[i].file];
    return header.file.filename().string() +
           (header.frames > 1 ? " frame " + std::to_string(slices[i].frame + 1) : "");
  };
  constexpr double kSamePlace = 1e-3;
  std::vector<double> steps;
  for (size_t i = 1; i < slices.size(); ++i) {
    steps.push_back(dot(moved(slices[i].position, slices[i - 1].position, -1), normal));
    if (steps.back() < kSamePlace) {
      throw InputError(name(i - 1) + " and " + name(i) +
                       " lie at one position: they are duplicate slices, or belong to several "
                       "echoes or time points");
    }
  }
  std::vector<double> by_size = steps;
  std::ranges::sort(by_size);
  const double usual = by_size[(by_size.size() - 1) / 2];
  // Some scanners round positions to 0.1 mm.
  constexpr double kUneven = 0.3;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (std::abs(steps[i] / usual - 1) < kUneven) continue;
    throw InputError("slices are missing or unevenly spaced: " + name(i) + " and " + name(i + 1) +
                     " are " + number_text(steps[i]) + " mm apart, and others " +
                     number_text(usual) + " mm");
  }
  const Vector3 span = moved(slices.back().position, slices.front().position, -1);
  for (size_t i = 0; i < slices.size(); ++i) {
    const double share = static_cast<double>(i) / static_cast<double>(steps.size());
    const double off = distance(slices[i].position, moved(slices.front().position, span, share));
    if (off > usual / 2) {
      throw InputError("its slices are unevenly spaced: " + name(i) + " lies " + number_text(off) +
                       " mm off a regular grid");
    }
  }
}

/// Gives the image the origin, depth and spacing of two or more slices.
void place_slices(const std::vector<Slice>& slices, StoredImage& image) {
  Frame& frame = image.layout.frame;
  const Vector3 span = moved(slices.back().position, slices.front().position, -1);
  image.layout.shape[0] = std::ssize(slices);
  frame.origin = slices.front().position;
  frame.spacing[2] = length(span) / static_cast<double>(slices.size() - 1);
  const double aside = length(cross(span, frame.directions[2]));
  if (aside > std::min(frame.spacing[0], frame.spacing[1]) / 2) {
    const double degrees =
        std::atan2(aside, dot(span, frame.directions[2])) * 180 / std::numbers::pi;
    image.warnings.push_back("it has a gantry tilt of " + number_text(degrees) +
                             " degrees; the slices are segmented as stacked, and the result's "
                             "geometry leaves the tilt out, as SimpleITK's does");
  }
}

void read_slices(const std::vector<DicomHeader>& headers, const std::vector<Slice>& slices,
                 const fs::path& input, StoredImage& image) {
  const int64_t depth = image.layout.shape[0];
  const int64_t height = image.layout.shape[1];
  const int64_t width = image.layout.shape[2];
  std::vector<std::vector<int64_t>> planes(headers.size());
  for (int64_t z = 0; z < depth; ++z) planes[slices[z].file].push_back(z);
  for (size_t file = 0; file < headers.size(); ++file) {
    const DicomHeader& header = headers[file];
    const StoredImage part = naming(header.file, input, [&] {
      StoredImage read = read_with_itk(header.file, Format::kDicom, Extent::kWhole);
      if (read.layout.shape != Shape{header.frames, height, width} ||
          read.channels != image.channels) {
        throw InputError("its pixels do not have the size that the headers give");
      }
      return read;
    });
    for (int64_t channel = 0; channel < image.channels; ++channel) {
      for (const int64_t z : planes[file]) {
        std::copy_n(&part.voxels[(channel * header.frames + slices[z].frame) * height * width],
                    height * width, &image.voxels[(channel * depth + z) * height * width]);
      }
    }
  }
}

}  // namespace

bool is_dicom_image(const fs::path& file) try {
  return !parse_image_name(file) && read_dicom_header(file).has_value();
} catch (const InputError&) {
  return true;
}

bool holds_dicom(const fs::path& folder) { return holds_dicom_within(folder, kMostLevels); }

StoredImage read_dicom(const fs::path& input, Extent extent) {
  std::vector<DicomHeader> headers;
  if (is_folder(input)) {
    collect_headers(input, input, kMostLevels, headers);
  } else if (auto header = read_dicom_header(input)) {
    headers.push_back(std::move(*header));
  }
  if (headers.empty()) throw InputError("it holds no DICOM image");
  require_one_series(headers, input);

  const fs::path& first = headers.front().file;
  const auto read_first = [&](Extent part) {
    return naming(first, input, [&] { return read_with_itk(first, Format::kDicom, part); });
  };
  StoredImage image = read_first(Extent::kHeader);
  // ITK reverses the third axis of a file whose frames are stored backwards. They are sorted here.
  auto& axes = image.layout.frame.directions;
  const Vector3 normal = scaled(axes[2], determinant(axes) < 0 ? -1 : 1);
  const std::vector<Slice> slices = sorted_slices(headers, normal);
  if (slices.size() < 2) {
    image = read_first(extent);
    image.has_orientation = !headers.front().orientation.empty() || !slices.empty();
    return image;
  }
  require_even_steps(slices, headers, normal);
  axes[2] = normal;
  place_slices(slices, image);
  // One file at a time is held, as samples and as values.
  image.buffer_bytes_per_value =
      1 + (image.buffer_bytes_per_value + int64_t{sizeof(float)}) / std::ssize(headers);
  if (image.allocate(extent)) read_slices(headers, slices, input, image);
  return image;
}

}  // namespace tileseg
