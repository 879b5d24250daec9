#include "tools/mask_folder.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "files/paths.h"
#include "files/text.h"
#include "formats/formats.h"
#include "labels/label_counts.h"
#include "labels/same_labels.h"
#include "outputs/mask.h"
#include "scan/scan_view.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

bool is_colour_picture(const fs::path& file, Format format) try {
  if (format != Format::kPng && format != Format::kBmp) return false;
  return read_image(file, PngValues::kScikitImage, Extent::kHeader).channels > 2;
} catch (const InputError&) {
  return false;  // it may be a damaged mask, whose case must fail
}

/// The labels take the values' own memory, since fresh pages cost more time than all the reading.
Buffer<uint16_t> as_labels(Buffer<float> values, const fs::path& file) {
  auto* labels = reinterpret_cast<uint16_t*>(values.data());
  std::array<uint16_t, 4096> piece{};
  int64_t misfits = 0;
  for (int64_t first = 0; first < values.size(); first += std::ssize(piece)) {
    const int64_t count = std::min(std::ssize(piece), values.size() - first);
    for (int64_t i = 0; i < count; ++i) {
      const float value = values[first + i];
      piece[i] = static_cast<uint16_t>(std::clamp<float>(value, 0, kLabelValues - 1));
      misfits += static_cast<float>(piece[i]) == value ? 0 : 1;
    }
    std::memcpy(labels + first, piece.data(), count * sizeof(uint16_t));
  }
  if (misfits > 0)
    throw InputError(file.string() + ": it is no mask, which holds whole numbers from 0 to 65535");
  return Buffer<uint16_t>(std::span(labels, values.size()),
                          std::make_shared<Buffer<float>>(values));
}

}  // namespace

MaskFolder::MaskFolder(const fs::path& masks, const fs::path& dataset_json,
                       const fs::path& plans_json) {
  const fs::path folder = folder_of_masks(masks);
  dataset_json_ = given_or_usual(dataset_json, folder / "dataset.json");
  plans_json_ = given_or_usual(plans_json, folder / "plans.json");
  if (!dataset_json_.empty()) dataset_ = read_dataset_json(dataset_json_).dataset;
  if (!plans_json_.empty()) reader_ = read_plans_reader(plans_json_);
}

std::string MaskFolder::dataset_name() const {
  return plans_json_.empty() ? "" : parse_dataset_name(read_plans_json(plans_json_), plans_json_);
}

std::vector<fs::path> MaskFolder::list(const fs::path& masks) const {
  if (is_file(masks)) {
    if (parse_image_name(masks)) return {masks};
    throw InputError(masks.string() + ": its ending is none of " + known_endings());
  }
  if (!is_present(masks)) throw InputError(masks.string() + ": there is no such file or folder");
  std::vector<fs::path> files;
  std::vector<fs::path> in_colour;
  for (const fs::path& file : list_folder(masks).files) {
    const auto name = parse_image_name(file);
    // A pair of files is one mask, known by its header.
    if (!name || (name->ending.starts_with(".img") && files_read_for(file).front() != file &&
                  is_file(files_read_for(file).front()))) {
      continue;
    }
    const bool expected = dataset_ && lower_case(dataset_->file_ending) == name->ending;
    (!expected && is_colour_picture(file, name->format) ? in_colour : files).push_back(file);
  }
  if (!files.empty()) return files;
  if (!in_colour.empty()) return in_colour;
  throw InputError(masks.string() + ": there are no masks in it, files that end in one of " +
                   known_endings());
}

ImageReader MaskFolder::reader_for(const fs::path& file) const {
  const auto name = parse_image_name(file);
  if (name && name->format == Format::kTiff) {
    if (reader_ == ImageReader::kTiff3D) return ImageReader::kTiff3D;
    const StoredImage header = read_image(file, PngValues::kScikitImage, Extent::kHeader);
    const bool stack =
        header.layout.shape[0] > 1 || (header.channels > 1 && header.channels_are_planes);
    return stack ? ImageReader::kTiff3D : ImageReader::kNaturalImage2D;
  }
  if (name && is_picture(name->format)) return reader_.value_or(ImageReader::kNaturalImage2D);
  return reader_ == ImageReader::kNaturalImage2D ? ImageReader::kSimpleItk
                                                 : reader_.value_or(ImageReader::kSimpleItk);
}

Mask MaskFolder::read(const fs::path& file, std::vector<std::string>& warnings) const {
  const ImageReader reader = reader_for(file);
  const Scan scan = read_scan({file}, reader, 1);
  // A stack's spacing plays no part here, so its absence is not worth a warning.
  if (reader != ImageReader::kTiff3D) {
    warnings.insert(warnings.end(), scan.warnings.begin(), scan.warnings.end());
  }
  return {{scan.image.shape, as_labels(scan.image.voxels, file)},
          scan.geometry,
          file,
          read_image(file, PngValues::kScikitImage, Extent::kHeader).has_orientation};
}

void MaskFolder::protect(const std::vector<fs::path>& masks, OutputGuard& guard) const {
  guard.protect(dataset_json_);
  guard.protect(plans_json_);
  for (const fs::path& mask : masks) {
    for (const fs::path& part : files_read_for(mask)) guard.protect(part);
    guard.protect(mask_spacing_file(mask));
  }
}

void MaskFolder::copy_descriptions_to(const fs::path& folder) const {
  const fs::path dataset = folder / "dataset.json";
  const fs::path plans = folder / "plans.json";
  const auto refuse = [](const fs::path& there, const fs::path& ours) {
    throw OptionError(there.string() + " describes other masks than " + ours.string() +
                      " does; choose another output folder");
  };
  if (dataset_ && is_present(dataset) &&
      !have_same_labels(read_dataset_json(dataset).dataset, *dataset_)) {
    refuse(dataset, dataset_json_);
  }
  if (reader_ && is_present(plans) && read_plans_reader(plans) != reader_)
    refuse(plans, plans_json_);
  if (dataset_ && !is_present(dataset))
    write_description(folder, {{dataset.filename(), read_dataset_json(dataset_json_).text}});
  if (reader_ && !is_present(plans))
    write_description(folder, {{plans.filename(), read_plans_json(plans_json_)}});
}

bool is_prediction(const fs::path& mask) {
  const ResultRecord record(mask);
  if (!record.knows_main_file()) return is_file(mask.parent_path() / kArgumentsFile);
  return record.recipe() != made_by(kPostprocessedLabels).recipe;
}

fs::path folder_of_masks(const fs::path& masks) {
  return is_folder(masks) ? masks : masks.parent_path();
}

fs::path mask_spacing_file(const fs::path& mask) {
  return is_tiff(mask) ? spacing_file(mask, /*has_channel_number=*/false) : "";
}

}  // namespace tileseg
