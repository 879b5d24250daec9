#include "tileseg/scan.h"

#include <limits>
#include <nlohmann/json.hpp>

#include "files/guarded_files.h"
#include "files/text.h"
#include "formats/dicom/dicom_source.h"
#include "formats/formats.h"
#include "formats/vector3.h"
#include "scan/channel_resampling.h"
#include "scan/scan_view.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

void require_same_axes(const fs::path& file, const View& view, const ScanGeometry& scan,
                       const std::string& scan_name) {
  const Shape shape = scan.shape();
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
      throw InputError(file.string() + " has a spacing of " + triple_text(view.geometry.spacing) +
                       ", but " + first_name + " of " + triple_text(first.spacing));
    }
  }
  const Vector3 origin = view.geometry.reoriented_frame().origin;
  const Frame frame = first.reoriented_frame();
  if (distance(origin, frame.origin) > std::ranges::min(frame.spacing) / 2) {
    throw InputError(file.string() + " starts at " + triple_text(origin) + ", but " + first_name +
                     " at " + triple_text(frame.origin) +
                     "; the channels must be registered to each other");
  }
}

/// Selectors that are spelled differently may still choose one series.
void require_own_series(const std::vector<View>& views, const std::vector<fs::path>& files,
                        size_t channel) {
  if (!is_series_path(files[channel])) return;
  for (size_t other = 0; other < channel; ++other) {
    if (!is_series_path(files[other]) ||
        views[other].image.layout.dicom->series != views[channel].image.layout.dicom->series)
      continue;
    throw InputError(files[other].string() + " and " + files[channel].string() +
                     " choose one series; give each channel a series of its own");
  }
}

void line_up(std::vector<View>& views, const std::vector<fs::path>& files, bool resample_channels) {
  for (size_t i = 1; i < views.size(); ++i) {
    require_own_series(views, files, i);
    try {
      require_same_grid(files[i], views[i], files.front(), views.front().geometry);
    } catch (const InputError& mismatch) {
      resample_channel(views[i], views.front(), mismatch.what(), resample_channels);
    }
  }
  add_stack_spacing(views.front(), files.front());
}

/// An image that is only a header loses the channel unseen.
void drop_opaque_alpha(StoredImage& image, const fs::path& file) {
  if (!image.opaque_alpha) return;
  --image.channels;
  if (image.voxels.empty()) return;
  const int64_t voxels = voxel_count(image.layout.shape);
  require_opaque(std::span(image.voxels.end() - voxels, voxels), *image.opaque_alpha, file);
  image.voxels = Buffer<float>(std::span(image.voxels.data(), image.channels * voxels),
                               std::make_shared<Buffer<float>>(image.voxels));
}

void clean_values(StoredImage& image) {
  const int64_t count = zero_non_finite(image.voxels);
  if (count == 0) return;
  image.warnings.push_back(std::to_string(count) + " values are NaN or infinite, and count as 0");
}

int64_t channel_count(const std::vector<View>& views) {
  int64_t count = 0;
  for (const View& view : views) count += view.image.channels;
  return count;
}

void require_channels(const std::vector<View>& views, const fs::path& first_file,
                      int64_t channels) {
  const int64_t count = channel_count(views);
  const auto alphas = std::ranges::count_if(
      views, [](const View& view) { return view.image.opaque_alpha.has_value(); });
  if (count >= channels && count - alphas <= channels) return;
  const bool one_file_has_more = views.size() == 1 && count > channels;
  throw InputError(
      first_file.string() + ": the model takes " + counted(channels, "channel") +
      ", but the case has " + std::to_string(count) + " in " + counted(views.size(), "file") +
      (one_file_has_more ? "; if that is a time series or in colour, save the part to be segmented"
                         : ""));
}

Scan stack_views(std::vector<View>& views, const std::vector<fs::path>& files, int64_t channels) {
  Scan scan;
  int64_t channel = 0;
  for (size_t i = 0; i < views.size(); ++i) {
    if (channel_count(views) > channels) drop_opaque_alpha(views[i].image, files[i]);
    for (const std::string& warning : views[i].image.warnings) {
      scan.warnings.push_back(files[i].string() + ": " + warning);
    }
    std::ranges::copy(views[i].image.passed_over, std::back_inserter(scan.passed_over));
    for (const int64_t end = channel + views[i].image.channels; channel < end; ++channel) {
      if (views[i].is_resampled) scan.resampled_channels.push_back(channel);
    }
  }

  const ScanGeometry& geometry = views.front().geometry;
  scan.geometry = std::make_shared<ScanGeometry>(geometry);
  scan.image = {channels, views.front().shape(), geometry.spacing, views.front().image.voxels};
  if (views.size() > 1 && !scan.image.voxels.empty()) {
    scan.image.voxels = Buffer<float>(channels * voxel_count(scan.image.shape));
    float* next = scan.image.voxels.data();
    for (View& view : views)
      next = std::ranges::copy(std::exchange(view.image.voxels, {}), next).out;
  }
  return scan;
}

StoredImage stored_image(const PlacedVolume& volume) {
  if (volume.voxels.size() != value_count(volume.shape, 1) ||
      (volume.dimensions != 3 && (volume.dimensions != 2 || volume.shape[0] != 1))) {
    throw InputError("a channel's voxels or dimensions do not fit its shape of " +
                     to_string(volume.shape));
  }
  return {
      .layout = {volume.shape,
                 {volume.dimensions, volume.spacing_xyz, volume.origin_xyz, volume.directions_xyz}},
      .voxels = volume.voxels};
}

}  // namespace

void require_opaque(std::span<const float> alpha, float opaque, const fs::path& file) {
  if (std::ranges::count(alpha, opaque) == std::ssize(alpha)) return;
  throw InputError(file.string() +
                   ": it has transparent pixels, but the model takes no alpha channel");
}

int64_t zero_non_finite(std::span<float> values) {
  const auto is_bad = [](float value) { return !std::isfinite(value); };
  const int64_t count = std::ranges::count_if(values, is_bad);
  if (count > 0) std::ranges::replace_if(values, is_bad, 0.0F);
  return count;
}

ImageLayout ScanGeometry::result_layout() const {
  ImageLayout layout = stored;
  const bool has_no_unit = reader == ImageReader::kNaturalImage2D || !spacing_file.empty();
  if (!layout.ome && has_no_unit) layout.ome.emplace(OmeGrid::of(layout.frame)).millimetres = 0;
  return layout;
}

std::vector<View> read_views(const std::vector<fs::path>& files, ImageReader reader,
                             const std::string& reorient, Extent extent, int64_t wanted_channels) {
  check_reorient(reader, reorient);
  if (files.empty()) throw InputError("a scan needs at least one file");
  std::vector<View> views;
  views.reserve(files.size());
  for (const fs::path& file : files)
    views.push_back(
        read_view(file, reader, reorient, extent, files.size() == 1 ? wanted_channels : 1));
  return views;
}

ScanHeader header_of(std::vector<View> views, const std::vector<fs::path>& files,
                     std::optional<int64_t> channels, bool resample_channels) {
  line_up(views, files, resample_channels);
  if (channels) require_channels(views, files.front(), *channels);
  const View& first = views.front();
  // Stacking files and reorienting both copy the values.
  const bool copies = files.size() > 1 || first.geometry.to_reader != AxisMap();
  int64_t buffer = copies ? sizeof(float) : 0;
  for (const View& view : views) buffer = std::max(buffer, view.image.buffer_bytes_per_value);
  return {first.shape(), first.geometry.spacing, buffer,
          dicom_source_problem(first.geometry.stored.dicom.get())};
}

Scan scan_of(std::vector<View>& views, const std::vector<fs::path>& files, int64_t channels,
             bool resample_channels) {
  // This comes first, since resampling would spread a NaN to its neighbours.
  for (View& view : views) clean_values(view.image);
  line_up(views, files, resample_channels);
  require_channels(views, files.front(), channels);
  return stack_views(views, files, channels);
}

Scan read_scan(const std::vector<fs::path>& files, ImageReader reader, int64_t channels,
               const std::string& reorient) {
  // A case that does not fit the model is refused before its voxels take time and memory.
  read_scan_header(files, reader, reorient, channels);
  std::vector<View> views = read_views(files, reader, reorient, Extent::kWhole, channels);
  return scan_of(views, files, channels);
}

Scan make_scan(const std::vector<PlacedVolume>& channels, ImageReader reader,
               const std::string& reorient) {
  check_reorient(reader, reorient);
  if (channels.empty()) throw InputError("a scan needs at least one channel");
  std::vector<View> views;
  std::vector<fs::path> names;
  for (const PlacedVolume& channel : channels) {
    names.emplace_back("channel " + std::to_string(names.size()));
    views.push_back(view_of(stored_image(channel), names.back(), reader, reorient));
    require_same_grid(names.back(), views.back(), names.front(), views.front().geometry);
  }
  return stack_views(views, names, std::ssize(channels));
}

LabelMap to_stored_axes(const LabelMap& labels, const ScanGeometry& geometry) {
  if (labels.shape != geometry.shape() || labels.voxels.size() != voxel_count(labels.shape)) {
    throw InputError("the labels do not have the scan's shape");
  }
  return {geometry.stored.shape, geometry.to_reader.inverse().apply(labels.voxels, labels.shape)};
}

ScanHeader read_scan_header(const std::vector<fs::path>& files, ImageReader reader,
                            const std::string& reorient, std::optional<int64_t> channels) {
  return header_of(read_views(files, reader, reorient, Extent::kHeader, channels.value_or(1)),
                   files, channels);
}

LabelMap read_labels(const fs::path& file, const Scan& scan) {
  const View view = read_view(file, scan.geometry->reader, scan.geometry->reorient, Extent::kWhole);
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

void prepare_result(StagedFiles& files, const fs::path& file, const Shape& shape, int64_t values,
                    const ScanGeometry& geometry) {
  require_writable_as(file, geometry.stored);
  if (shape != geometry.shape() || values != voxel_count(shape)) {
    throw OutputError(file.string() + ": the result does not have the scan's shape");
  }
  std::error_code absent;
  if (geometry.reader == ImageReader::kTiff3D && is_tiff(file) &&
      !fs::equivalent(spacing_file(file, false), geometry.spacing_file, absent)) {
    files.write_text(spacing_file(file, false),
                     nlohmann::json{{"spacing", geometry.spacing}}.dump(4));
  }
}

void stage_labels(StagedFiles& files, const fs::path& file, const LabelMap& labels,
                  const ScanGeometry& geometry) {
  prepare_result(files, file, labels.shape, labels.voxels.size(), geometry);
  const StoredLabels stored(to_stored_axes(labels, geometry).voxels);
  files.write(
      file, [&](const fs::path& staged) { write_image(staged, geometry.result_layout(), stored); });
}

void write_labels(const fs::path& file, const LabelMap& labels, const ScanGeometry& geometry) {
  StagedFiles files(file);
  stage_labels(files, file, labels, geometry);
  commit_named_files(files, files_written_for(file));
}

}  // namespace tileseg
