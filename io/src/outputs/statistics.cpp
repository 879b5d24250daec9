#include "outputs/statistics.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "files/csv_text.h"
#include "labels/label_counts.h"
#include "outputs/mask_description.h"
#include "scan/voxel_size.h"

namespace tileseg {
namespace {

/// The columns that follow from the number of voxels: their titles, and what one voxel adds.
std::vector<std::pair<std::string, double>> size_columns(const VoxelSize& size) {
  const double unknown = std::nan("");
  if (size.unit == VoxelSize::Unit::kPixel) return {{"volume_ml", unknown}};
  if (size.unit == VoxelSize::Unit::kOfSpacingFile)
    return {{"volume_ml", unknown}, {"volume_in_spacing_units", size.volume}};
  if (size.is_flat) return {{"volume_ml", unknown}, {"area_mm2", size.volume}};
  return {{"volume_ml", size.volume / 1000}};
}

/// Says for each label whether it lies on a face of the scan. The two sides of a single plane are
/// no faces.
std::vector<bool> labels_on_faces(const LabelMap& labels) {
  std::vector<bool> found(kLabelValues);
  const auto [depth, height, width] = labels.shape;
  const auto is_end = [](int64_t at, int64_t size) {
    return size > 1 && (at == 0 || at == size - 1);
  };
  for (int64_t row = 0; row < depth * height; ++row) {
    const bool on_face = is_end(row / height, depth) || is_end(row % height, height);
    if (!on_face && width == 1) continue;
    for (int64_t x = 0; x < width; x += on_face ? 1 : width - 1)
      found[labels.voxels[row * width + x]] = true;
  }
  return found;
}

/// The dataset's structures, and then each label of the mask that belongs to none of them.
std::vector<Structure> rows_for(const Dataset& dataset, const std::vector<int64_t>& counts) {
  std::vector<Structure> rows = dataset.predicted_structures();
  std::set<uint16_t> known;
  for (const Structure& structure : rows)
    known.insert(structure.values.begin(), structure.values.end());
  for (size_t index = 1; index < kLabelValues; ++index) {
    const auto value = static_cast<uint16_t>(index);
    if (counts[value] > 0 && !known.contains(value))
      rows.push_back({dataset.name_of_value(value), {value}});
  }
  return rows;
}

/// By label.
std::vector<double> channel_sums(const Image& image, int64_t channel, const LabelMap& labels) {
  std::vector<double> sums(kLabelValues);
  const float* values = &image.voxels[channel * labels.voxels.size()];
  for (int64_t i = 0; i < labels.voxels.size(); ++i) {
    if (labels.voxels[i] != 0) sums[labels.voxels[i]] += values[i];
  }
  return sums;
}

/// A name that several channels share gets the channel's number.
std::string channel_title(const Dataset& dataset, int64_t channel) {
  const std::vector<std::string>& names = dataset.channel_names;
  if (channel >= std::ssize(names)) return "mean_" + std::to_string(channel);
  const bool shared = std::ranges::count(names, names[channel]) > 1;
  return "mean_" + names[channel] + (shared ? "_" + std::to_string(channel) : "");
}

}  // namespace

void stage_statistics(StagedFiles& files, const std::filesystem::path& file, const Scan& scan,
                      const LabelMap& labels, const Dataset& dataset) {
  require_scan_under(labels, scan.image, file);
  const std::vector<int64_t> counts = count_labels(labels);
  const auto sizes = size_columns(voxel_size(*scan.geometry));
  const std::vector<bool> on_faces = labels_on_faces(labels);
  std::string table = "label,name,voxels";
  for (const auto& size : sizes) table += ',' + size.first;
  std::vector<std::vector<double>> sums;
  for (int64_t channel = 0; channel < scan.image.channels; ++channel) {
    table += ',' + text_cell(channel_title(dataset, channel));
    sums.push_back(channel_sums(scan.image, channel, labels));
  }
  table += ",cut_by_edge\n";

  for (const Structure& structure : rows_for(dataset, counts)) {
    const Structure counted = structure.foreground();
    const std::vector<uint16_t>& values = counted.values;
    int64_t voxels = 0;
    for (const uint16_t value : values) voxels += counts[value];
    table += counted.label_text() + ',' + text_cell(structure.name) + ',' + std::to_string(voxels);
    for (const auto& size : sizes)
      table += ',' + number_cell(size.second * static_cast<double>(voxels));
    for (const std::vector<double>& channel : sums) {
      double sum = 0;
      for (const uint16_t value : values) sum += channel[value];
      table += ',' + (voxels == 0 ? "" : number_cell(sum / static_cast<double>(voxels)));
    }
    const bool is_cut = std::ranges::any_of(values, [&](uint16_t each) { return on_faces[each]; });
    table += is_cut ? ",true\n" : ",false\n";
  }
  files.write_text(file, with_mark_for_excel(table));
}

std::unique_ptr<const Output> statistics_output() {
  return std::make_unique<MaskDescription>(
      statistics_file(), [](StagedFiles& files, const auto& file, const CaseData& data) {
        stage_statistics(files, file, data.scan, data.mask, data.dataset);
      });
}

}  // namespace tileseg
