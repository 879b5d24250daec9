// Reads and writes images in any format. A table in formats.cpp lists the formats that are known by
// their endings. DICOM is known by its content instead, and outputs/ writes it.
#pragma once

#include <filesystem>

#include "formats/boxed_samples.h"
#include "tileseg/blocks.h"

namespace tileseg {

/// Each of these has a row in the table of formats.
enum class Format : uint8_t {
  kNifti,
  kNrrd,
  kMetaImage,
  kGipl,
  kPng,
  kBmp,
  kTiff,
  kNiftiPair,
  kZarr,
};

struct ImageName {
  std::string stem;    ///< The file's name without its ending.
  std::string ending;  ///< The ending in lower case, such as ".nii.gz".
  Format format;
};

/// Returns nothing unless the name has the ending of a known format, in any letter case.
std::optional<ImageName> parse_image_name(const std::filesystem::path& file);

/// Lists every format's endings, for messages.
std::string known_endings();

/// Throws OptionError if `folder` does not exist yet and is named like a file, such as mesh.stl.
/// Whoever gives that name does not expect a folder.
void refuse_file_name_as_folder(const std::filesystem::path& folder);

/// Whether the format is one of pictures, such as PNG, which hold no position or orientation.
bool is_picture(Format format);

/// Whether the name ends in .ome.tif, .ome.zarr or the like, in any letter case.
bool has_ome_ending(const std::filesystem::path& file);

/// Whether the name ends in .dcm, .dicom or .ima, in any letter case.
bool has_dicom_ending(const std::filesystem::path& file);

/// Whether the file is a DICOM image, sound or damaged.
bool is_dicom_image(const std::filesystem::path& file);

/// Whether the name ends in .zip, in any letter case, and is not that of a folder.
bool is_zip(const std::filesystem::path& path);

/// Whether the path names a zip or a DICOMDIR, which stand for the DICOM images that they hold or
/// list. The file is not opened.
bool is_dicom_archive(const std::filesystem::path& path);

/// Whether the path has the form `PLACE/series=SELECTOR`, which chooses one of the series in a
/// folder or an archive.
bool is_series_path(const std::filesystem::path& path);

/// Returns the PLACE of a series' path, and any other path as it is.
std::filesystem::path place_of(const std::filesystem::path& input);

/// Whether the file or folder that an input needs is there.
bool is_input_present(const std::filesystem::path& input);

/// A series may lie this many levels below the folder that is given, as in
/// patient/DICOM/study/series.
constexpr int kMostDicomLevels = 4;

/// Whether a DICOM image may lie in the folder or up to kMostDicomLevels below it. Blank files that
/// are named like slices count, and so does a folder that cannot be listed.
bool holds_dicom(const std::filesystem::path& folder);

/// Whether the DICOM images among `files` are all localisers, key images and the like.
bool are_only_side_images(const std::vector<std::filesystem::path>& files);

/// Lists the files that read_image() reads. That is `file` alone, unless the format keeps the
/// header and the data apart. Then the header comes first.
std::vector<std::filesystem::path> files_read_for(const std::filesystem::path& file);

/// Lists the files that write_image() writes, in the same order.
std::vector<std::filesystem::path> files_written_for(const std::filesystem::path& file);

/// Reads an image file, or the folder, archive or path of a DICOM series. Any thread may call it at
/// any time. Throws an InputError that starts with the file's name.
StoredImage read_image(const std::filesystem::path& file, PngValues png = PngValues::kScikitImage,
                       Extent extent = Extent::kWhole);

/// Opens an image to read it box by box, along its stored axes and with the channels and shape that
/// read_image() gives. Returns nothing if its format is read only whole. The source serves one
/// thread at a time. It and this function throw an InputError that starts with the file's name.
std::optional<VolumeSource> open_boxes(const std::filesystem::path& file);

/// Says for x, y and z whether the spacing in `frame`, which was read from `header`, only stands in
/// for one that the header lacks. Throws InputError if the header's spacing is malformed.
std::array<bool, 3> unstated_spacings(const std::filesystem::path& header, Format format,
                                      const Frame& frame);

/// Throws OutputError unless a file of this name can hold the layout's planes and orientation.
void require_writable_as(const std::filesystem::path& file, const ImageLayout& layout);

/// Writes an image in the format that the ending names. Throws an OutputError, which does not name
/// the file, unless all of it was written. Write into a staging folder, because a file whose name
/// differs only in its ending may be replaced too.
void write_image(const std::filesystem::path& file, const ImageLayout& layout,
                 const StoredSamples& samples, const HeaderFields& fields = {});

/// Whether write_boxes() takes a file of this name.
bool is_written_by_boxes(const std::filesystem::path& file);
/// Does as write_image() does, in memory that does not depend on the image's size. It also throws
/// whatever the samples' reader throws.
void write_boxes(const std::filesystem::path& file, const ImageLayout& layout,
                 const BoxedSamples& samples);

}  // namespace tileseg
