// The file formats, by their endings.
#pragma once

#include <filesystem>

#include "formats/stored_image.h"

namespace tileseg {

enum class Format : uint8_t { kNifti, kNrrd, kMetaImage, kGipl, kPng, kBmp, kTiff };

struct ImageName {
  std::string stem;
  std::string ending;  ///< In lower case.
  Format format;
};

/// Nothing unless the name ends, in any letter case, as a known format's does.
std::optional<ImageName> parse_image_name(const std::filesystem::path& file);

/// For messages.
std::string known_endings();

/// PNG, BMP and TIFF, which hold no position or orientation.
bool is_picture(Format format);

/// Whose values a PNG gives, where the two libraries differ.
enum class PngValues : uint8_t { kScikitImage, kItk };

/// Throws InputError, which starts with the file's name.
StoredImage read_image(const std::filesystem::path& file, PngValues png = PngValues::kScikitImage,
                       Extent extent = Extent::kWhole);

/// Throws OutputError unless a file of this name can hold such a volume in its place.
void require_writable_as(const std::filesystem::path& file, const ImageLayout& layout);

/// Throws OutputError, which does not name the file.
void write_image(const std::filesystem::path& file, const ImageLayout& layout,
                 const StoredLabels& labels);

// For each library. Their errors do not name the file.

StoredImage read_nifti(const std::filesystem::path& file, Extent extent);
/// `layout` must have NIfTI geometry.
void write_nifti(const std::filesystem::path& file, bool compressed, const ImageLayout& layout,
                 const StoredLabels& labels);

StoredImage read_png(const std::filesystem::path& file, Extent extent);

StoredImage read_tiff(const std::filesystem::path& file, Extent extent);
/// Throws InputError unless the description fits pages that are the planes of one volume.
void require_plain_tiff_stack(const std::string& description, int64_t samples, int64_t pages);
void write_tiff(const std::filesystem::path& file, const Shape& shape, const StoredLabels& labels);

StoredImage read_with_itk(const std::filesystem::path& file, Format format, Extent extent);
/// Throws InputError if the compressed data of a NRRD or MetaImage file does not give `bytes`.
void verify_compressed_data(const std::filesystem::path& file, Format format, int64_t bytes);
void write_with_itk(const std::filesystem::path& file, Format format, const ImageLayout& layout,
                    const StoredLabels& labels);

}  // namespace tileseg
