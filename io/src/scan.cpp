#include "tileseg/scan.h"

#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <sstream>

#include "formats/formats.h"
#include "formats/nifti_geometry.h"
#include "scan_geometry.h"
#include "vector3.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// nnU-Net's stand-in for the distance between the planes of a 2D image.
constexpr double kPlaneDistance = 999;

/// One file as a reader sees it.
struct View {
  StoredImage image;  ///< Its voxels lie along the reader's axes.
  ScanGeometry geometry;

  Shape shape() const { return geometry.to_reader.apply(geometry.stored.shape); }
};

std::string text_of(const std::array<double, 3>& values) {
  std::ostringstream text;
  text << '(' << values[0] << ", " << values[1] << ", " << values[2] << ')';
  return text.str();
}

Spacing array_spacing(const Vector3& spacing, int dimensions) {
  const double planes =
      dimensions == 2 ? kPlaneDistance * std::max(spacing[0], spacing[1]) : spacing[2];
  return {planes, spacing[1], spacing[0]};
}

/// `case.json` for `case_0000.tif` and for `case.tif`.
fs::path spacing_file(const fs::path& tiff, bool has_channel_number) {
  std::string stem = tiff.stem();
  if (has_channel_number && stem.ends_with("_0000")) stem.resize(stem.rfind('_'));
  return tiff.parent_path() / (stem + ".json");
}

Spacing read_tiff_spacing(const fs::path& file, std::vector<std::string>& warnings) try {
  if (!fs::exists(file)) {
    warnings.push_back("there is no " + file.filename().string() +
                       ", so a spacing of (1, 1, 1) is assumed");
    return {1, 1, 1};
  }
  const nlohmann::json spacing = nlohmann::json::parse(std::ifstream(file)).at("spacing");
  if (spacing.size() != 3) throw std::length_error("it does not have three entries");
  return spacing.get<Spacing>();
} catch (const std::exception& error) {
  throw InputError(file.string() + R"( must be like {"spacing": [z, y, x]}: )" + error.what());
}

void view_as_itk(View& view, bool reorient) {
  ScanGeometry& geometry = view.geometry;
  if (const float intercept = view.image.itk_only_intercept; intercept != 0) {
    for (float& value : view.image.voxels) value += intercept;
  }
  if (reorient && geometry.frame.dimensions == 3)
    geometry.to_reader = itk_map_to_ras(geometry.frame);
  geometry.spacing = array_spacing(geometry.reoriented_frame().spacing, geometry.frame.dimensions);
}

void view_as_nibabel(View& view, bool reorient) {
  ScanGeometry& geometry = view.geometry;
  const auto& nifti = geometry.stored.nifti;
  const int dimensions = geometry.frame.dimensions;
  Vector3 spacing = nifti ? nibabel_zooms(*nifti) : geometry.frame.spacing;
  if (nifti) geometry.frame = nibabel_frame(*nifti, geometry.stored.shape);
  if (reorient && dimensions == 3) geometry.to_reader = nibabel_map_to_ras(geometry.frame);
  if (geometry.to_reader != AxisMap()) {
    // When it turns an image, nibabel rewrites the header's fp32 spacing from the affine.
    spacing = geometry.reoriented_frame().spacing;
    for (double& value : spacing) value = static_cast<float>(value);
  }
  geometry.spacing = array_spacing(spacing, dimensions);
}

void view_as_stack(View& view) {
  Shape& shape = view.geometry.stored.shape;
  if (shape[0] == 1 && view.image.channels_are_planes) std::swap(shape[0], view.image.channels);
  view.geometry.stored.frame.dimensions = 3;
  view.geometry.spacing = array_spacing(view.geometry.frame.spacing, 3);
}

bool is_tiff(const fs::path& file) {
  const auto name = parse_image_name(file);
  return name && name->format == Format::kTiff;
}

void view_as_picture(View& view, const fs::path& file) {
  // scikit-image takes the three or four pages of a grey TIFF for colours.
  Shape& shape = view.geometry.stored.shape;
  if (view.image.channels == 1 && (shape[0] == 3 || shape[0] == 4) && is_tiff(file)) {
    std::swap(shape[0], view.image.channels);
  }
  if (shape[0] > 1) throw InputError("it is a volume, but the model takes 2D pictures");
  view.geometry.spacing = {kPlaneDistance, 1, 1};
}

/// Gives a TIFF stack the spacing from the file beside it.
void add_stack_spacing(ScanGeometry& geometry, const fs::path& file,
                       std::vector<std::string>& warnings) {
  if (geometry.reader != ImageReader::kTiff3D || !is_tiff(file)) return;
  geometry.spacing_file = spacing_file(file, true);
  geometry.spacing = read_tiff_spacing(geometry.spacing_file, warnings);
  std::ranges::reverse_copy(geometry.spacing, geometry.stored.frame.spacing.begin());
}

View read_view(const fs::path& file, ImageReader reader, Extent extent = Extent::kWhole) {
  const bool natural = reader == ImageReader::kNaturalImage2D;
  View view{read_image(file, natural ? PngValues::kScikitImage : PngValues::kItk, extent), {}};
  view.geometry = {reader, view.image.layout, view.image.layout.frame, {}, {}};
  try {
    if (natural) {
      view_as_picture(view, file);
    } else if (reader == ImageReader::kTiff3D) {
      view_as_stack(view);
    } else if (is_tiff(file)) {
      throw InputError(
          "the model needs a spacing, which is not read from TIFF tags; use NIfTI or NRRD");
    } else if (reader == ImageReader::kNibabel || reader == ImageReader::kNibabelWithReorient) {
      view_as_nibabel(view, reader == ImageReader::kNibabelWithReorient);
    } else {
      view_as_itk(view, reader == ImageReader::kSimpleItkWithReorient);
    }
  } catch (const InputError& error) {
    throw InputError(file.string() + ": " + error.what());
  }
  view.image.voxels = view.geometry.to_reader.apply(view.image.voxels, view.geometry.stored.shape);
  return view;
}

void require_same_axes(const fs::path& file, const View& view, const ScanGeometry& scan,
                       const std::string& scan_name) {
  const Shape shape = scan.to_reader.apply(scan.stored.shape);
  if (view.shape() != shape) {
    throw InputError(file.string() + " has " + to_string(view.shape()) + " voxels, but " +
                     scan_name + " has " + to_string(shape));
  }
  constexpr double kLargestTilt = 0.01;
  const Frame frame = view.geometry.reoriented_frame();
  for (int axis = 0; axis < 3; ++axis) {
    if (distance(frame.directions[axis], scan.reoriented_frame().directions[axis]) > kLargestTilt) {
      throw InputError(file.string() + " is not oriented as " + scan_name + " is");
    }
  }
}

void require_same_grid(const fs::path& file, const View& view, const fs::path& first_file,
                       const ScanGeometry& first) {
  const std::string first_name = first_file.filename();
  require_same_axes(file, view, first, first_name);
  constexpr double kSpacingTolerance = 1e-4;
  for (int axis = 0; axis < 3; ++axis) {
    if (std::abs(view.geometry.spacing[axis] / first.spacing[axis] - 1) > kSpacingTolerance) {
      throw InputError(file.string() + " has a spacing of " + text_of(view.geometry.spacing) +
                       ", but " + first_name + " of " + text_of(first.spacing));
    }
  }
  const Vector3 origin = view.geometry.reoriented_frame().origin;
  const Frame frame = first.reoriented_frame();
  if (distance(origin, frame.origin) > std::ranges::min(frame.spacing) / 2) {
    throw InputError(file.string() + " starts at " + text_of(origin) + ", but " + first_name +
                     " at " + text_of(frame.origin) +
                     "; the channels must be registered to each other");
  }
}

std::vector<View> read_views(const std::vector<fs::path>& files, ImageReader reader,
                             Extent extent) {
  if (files.empty()) throw InputError("a scan needs at least one file");
  std::vector<View> views;
  for (const fs::path& file : files) {
    views.push_back(read_view(file, reader, extent));
    require_same_grid(file, views.back(), files.front(), views.front().geometry);
  }
  return views;
}

void drop_opaque_alpha(StoredImage& image, const fs::path& file) {
  if (!image.opaque_alpha) return;
  const int64_t voxels = voxel_count(image.layout.shape);
  if (std::count(image.voxels.end() - voxels, image.voxels.end(), *image.opaque_alpha) != voxels) {
    throw InputError(file.string() +
                     ": it has transparent pixels, but the model takes no alpha channel");
  }
  --image.channels;
  image.voxels = Buffer<float>(std::span(image.voxels.data(), image.channels * voxels),
                               std::make_shared<Buffer<float>>(image.voxels));
}

void zero_non_finite(StoredImage& image) {
  const auto is_bad = [](float value) { return !std::isfinite(value); };
  const auto count = std::ranges::count_if(image.voxels, is_bad);
  if (count == 0) return;
  std::ranges::replace_if(image.voxels, is_bad, 0.0F);
  image.warnings.push_back(std::to_string(count) + " values are NaN or infinite, and count as 0");
}

int64_t channel_count(const std::vector<View>& views) {
  int64_t count = 0;
  for (const View& view : views) count += view.image.channels;
  return count;
}

}  // namespace

Scan read_scan(const std::vector<fs::path>& files, ImageReader reader, int64_t channels,
               const std::string& /*reorient*/) {
  std::vector<View> views = read_views(files, reader, Extent::kWhole);
  Scan scan;
  for (size_t i = 0; i < views.size(); ++i) {
    if (channel_count(views) > channels) drop_opaque_alpha(views[i].image, files[i]);
    zero_non_finite(views[i].image);
    for (const std::string& warning : views[i].image.warnings) {
      scan.warnings.push_back(files[i].string() + ": " + warning);
    }
  }
  if (channel_count(views) != channels) {
    throw InputError(files.front().string() + ": the model takes " + std::to_string(channels) +
                     " channels, but the case has " + std::to_string(channel_count(views)) +
                     " in " + std::to_string(files.size()) + " files");
  }

  ScanGeometry geometry = views.front().geometry;
  add_stack_spacing(geometry, files.front(), scan.warnings);
  scan.geometry = std::make_shared<ScanGeometry>(geometry);
  scan.image = {channels, views.front().shape(), geometry.spacing, views.front().image.voxels};
  if (views.size() > 1) {
    scan.image.voxels = Buffer<float>(channels * voxel_count(scan.image.shape));
    float* next = scan.image.voxels.data();
    for (View& view : views)
      next = std::ranges::copy(std::exchange(view.image.voxels, {}), next).out;
  }
  return scan;
}

ScanHeader read_scan_header(const std::vector<fs::path>& files, ImageReader reader,
                            const std::string& /*reorient*/) {
  std::vector<View> views = read_views(files, reader, Extent::kHeader);
  View& first = views.front();
  add_stack_spacing(first.geometry, files.front(), first.image.warnings);
  // Stacking files and reorienting both copy the values.
  const bool copies = files.size() > 1 || first.geometry.to_reader != AxisMap();
  int64_t buffer = copies ? sizeof(float) : 0;
  for (const View& view : views) buffer = std::max(buffer, view.image.buffer_bytes_per_value);
  return {first.shape(), first.geometry.spacing, buffer};
}

LabelMap read_labels(const fs::path& file, const Scan& scan) {
  const View view = read_view(file, scan.geometry->reader);
  require_same_axes(file, view, *scan.geometry, "the scan");
  const auto is_label = [](float value) {
    return value >= 0 && value <= std::numeric_limits<int16_t>::max() && value == std::floor(value);
  };
  if (view.image.channels != 1 || !std::ranges::all_of(view.image.voxels, is_label)) {
    throw InputError(file.string() + ": it is no label map, one channel of whole numbers from 0");
  }
  LabelMap labels{view.shape(), Buffer<uint16_t>(view.image.voxels.size())};
  std::ranges::transform(view.image.voxels, labels.voxels.begin(),
                         [](float value) { return static_cast<uint16_t>(value); });
  return labels;
}

void stage_labels(StagedFiles& files, const fs::path& file, const LabelMap& labels,
                  const ScanGeometry& geometry) {
  require_writable_as(file, geometry.stored);
  if (labels.shape != geometry.to_reader.apply(geometry.stored.shape) ||
      labels.voxels.size() != voxel_count(labels.shape)) {
    throw OutputError(file.string() + ": the labels do not have the scan's shape");
  }
  std::error_code absent;
  if (geometry.reader == ImageReader::kTiff3D && is_tiff(file) &&
      !fs::equivalent(spacing_file(file, false), geometry.spacing_file, absent)) {
    files.write_text(spacing_file(file, false),
                     nlohmann::json{{"spacing", geometry.spacing}}.dump(4));
  }
  const StoredLabels stored(geometry.to_reader.inverse().apply(labels.voxels, labels.shape));
  files.write(file, [&](const fs::path& staged) { write_image(staged, geometry.stored, stored); });
}

void write_labels(const fs::path& file, const LabelMap& labels, const ScanGeometry& geometry) {
  StagedFiles files(file.parent_path());
  stage_labels(files, file, labels, geometry);
  files.commit(file);
}

}  // namespace tileseg
