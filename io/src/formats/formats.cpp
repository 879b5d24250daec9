#include "formats/formats.h"

#include <algorithm>
#include <cctype>

#include "formats/nifti_geometry.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr auto kEndings = std::to_array<std::pair<std::string_view, Format>>({
    {".nii.gz", Format::kNifti},
    {".nii", Format::kNifti},
    {".nrrd", Format::kNrrd},
    {".nhdr", Format::kNrrd},
    {".mha", Format::kMetaImage},
    {".mhd", Format::kMetaImage},
    {".gipl", Format::kGipl},
    {".png", Format::kPng},
    {".bmp", Format::kBmp},
    {".tif", Format::kTiff},
    {".tiff", Format::kTiff},
});

std::string unknown_ending() { return "its ending is none of " + known_endings(); }

}  // namespace

std::optional<ImageName> parse_image_name(const fs::path& file) {
  const std::string name = file.filename();
  std::string lower = name;
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const auto& [ending, format] : kEndings) {
    if (lower.ends_with(ending)) {
      return ImageName{name.substr(0, name.size() - ending.size()), std::string(ending), format};
    }
  }
  return std::nullopt;
}

std::string known_endings() {
  std::string list;
  for (const auto& entry : kEndings) list.append(list.empty() ? "" : " ").append(entry.first);
  return list;
}

bool is_picture(Format format) {
  return format == Format::kPng || format == Format::kBmp || format == Format::kTiff;
}

StoredImage read_image(const fs::path& file, PngValues png, Extent extent) try {
  const auto name = parse_image_name(file);
  if (!name) throw InputError(unknown_ending());
  std::error_code error;
  if (fs::file_size(file, error) == 0) throw InputError("the file is empty");
  if (error) throw InputError(error.message());
  if (name->format == Format::kNifti) return read_nifti(file, extent);
  if (name->format == Format::kPng && png == PngValues::kScikitImage) return read_png(file, extent);
  return name->format == Format::kTiff ? read_tiff(file, extent)
                                       : read_with_itk(file, name->format, extent);
} catch (const InputError& error) {
  throw InputError(file.string() + ": " + error.what());
} catch (const std::bad_alloc&) {
  throw InputError(file.string() +
                   ": there is not enough memory for the size that its header gives");
}

void require_writable_as(const fs::path& file, const ImageLayout& layout) {
  const Shape& shape = layout.shape;
  const auto name = parse_image_name(file);
  if (!name) throw OutputError(file.string() + ": " + unknown_ending());
  if (name->format == Format::kGipl && layout.frame.directions != Frame().directions) {
    throw OutputError(file.string() + ": a .gipl file cannot hold the scan's orientation");
  }
  if (shape[0] > 1 && (name->format == Format::kPng || name->format == Format::kBmp)) {
    throw OutputError(file.string() + ": a " + name->ending +
                      " file holds one plane, but the scan has " + std::to_string(shape[0]));
  }
}

void write_image(const fs::path& file, const ImageLayout& layout, const StoredLabels& labels) {
  const auto name = parse_image_name(file);
  if (!name) throw OutputError(unknown_ending());
  if (name->format == Format::kNifti) {
    ImageLayout placed = layout;
    if (!placed.nifti) placed.nifti = nifti_geometry_of(layout.frame);
    write_nifti(file, name->ending == ".nii.gz", placed, labels);
  } else if (name->format == Format::kTiff) {
    write_tiff(file, layout.shape, labels);
  } else {
    write_with_itk(file, name->format, layout, labels);
  }
}

}  // namespace tileseg
