// The file formats, by their endings.
#pragma once

#include <filesystem>
#include <map>

#include "formats/stored_image.h"

namespace tileseg {

enum class Format : uint8_t {
  kNifti,
  kNrrd,
  kMetaImage,
  kGipl,
  kPng,
  kBmp,
  kTiff,
  kNiftiPair,
};

struct ImageName {
  std::string stem;
  std::string ending;  ///< In lower case.
  Format format;
};

/// Nothing unless the name ends, in any letter case, as a known format's does. DICOM is known
/// by its content instead.
std::optional<ImageName> parse_image_name(const std::filesystem::path& file);

/// .dcm, .dicom or .ima.
bool has_dicom_ending(const std::filesystem::path& file);

/// Whether the file is a DICOM image, sound or damaged.
bool is_dicom_image(const std::filesystem::path& file);

/// How far below a folder its series may lie, as in patient/DICOM/study/series.
constexpr int kMostDicomLevels = 4;

/// Whether there is such a file in the folder or a few levels below it, or may be: blank files that
/// are named like slices count, and so does a folder that cannot be listed.
bool holds_dicom(const std::filesystem::path& folder);

/// Whether the DICOM images among `files` are all localisers, key images and the like.
bool are_only_side_images(const std::vector<std::filesystem::path>& files);

/// The file and, if its header and data lie apart, the other of the two.
std::vector<std::filesystem::path> files_read_for(const std::filesystem::path& file);
std::vector<std::filesystem::path> files_written_for(const std::filesystem::path& file);

/// For messages.
std::string known_endings();

/// PNG, BMP and TIFF, which hold no position or orientation.
bool is_picture(Format format);

/// Whose values a PNG gives, where the two libraries differ.
enum class PngValues : uint8_t { kScikitImage, kItk };

/// `file` may be the folder of a DICOM series. Throws InputError, which starts with its name.
StoredImage read_image(const std::filesystem::path& file, PngValues png = PngValues::kScikitImage,
                       Extent extent = Extent::kWhole);

/// Throws OutputError unless a file of this name can hold such a volume in its place.
void require_writable_as(const std::filesystem::path& file, const ImageLayout& layout);

/// Throws OutputError, which does not name the file, unless all of it was written. For a staging
/// folder: it may also replace the name with its ending in lower case. `fields` go into a NRRD's
/// header as keys and values.
void write_image(const std::filesystem::path& file, const ImageLayout& layout,
                 const StoredSamples& samples,
                 const std::map<std::string, std::string>& fields = {});

// For each library. Their errors do not name the file.

StoredImage read_nifti(const std::filesystem::path& file, Extent extent);
/// A .hdr and a .img file, NIfTI or Analyze.
StoredImage read_nifti_pair(const std::filesystem::path& header_file,
                            const std::filesystem::path& data_file, Extent extent);
/// `layout` must have NIfTI geometry. With a `data_file`, the two are written as a pair.
void write_nifti(const std::filesystem::path& file, bool compressed, const ImageLayout& layout,
                 const StoredSamples& samples, const std::filesystem::path& data_file = {});

StoredImage read_png(const std::filesystem::path& file, Extent extent,
                     PngValues values = PngValues::kScikitImage);

StoredImage read_nrrd(const std::filesystem::path& file, Extent extent);

/// One file, or a folder that holds one series.
StoredImage read_dicom(const std::filesystem::path& input, Extent extent);

StoredImage read_tiff(const std::filesystem::path& file, Extent extent);
/// Throws InputError unless the description fits pages that are the planes of one volume.
void require_plain_tiff_stack(const std::string& description, int64_t samples, int64_t pages);
void write_tiff(const std::filesystem::path& file, const Shape& shape,
                const StoredSamples& samples);

StoredImage read_with_itk(const std::filesystem::path& file, Format format, Extent extent);
/// It may pass over a failed write, so results go through write_image().
void write_with_itk(const std::filesystem::path& file, Format format, const ImageLayout& layout,
                    const StoredSamples& samples,
                    const std::map<std::string, std::string>& fields = {});

// For NRRD, MetaImage and GIPL, whose samples take `bytes`.

/// Throws InputError if the samples are compressed, and damaged or too few.
void verify_compressed_data(const std::filesystem::path& file, Format format, int64_t bytes);

}  // namespace tileseg
