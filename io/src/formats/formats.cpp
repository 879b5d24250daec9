#include "formats/formats.h"

#include <algorithm>
#include <cerrno>

#include "files/naming_errors.h"
#include "files/paths.h"
#include "files/text.h"
#include "files/write_failure.h"
#include "formats/bmp/bmp.h"
#include "formats/dicom/dicom_series.h"
#include "formats/gipl.h"
#include "formats/meta_image.h"
#include "formats/nifti/nifti.h"
#include "formats/nrrd.h"
#include "formats/png.h"
#include "formats/tiff/tiff.h"
#include "formats/zarr/ome_zarr.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// The most that a format can hold.
enum class Capacity : uint8_t {
  kPicture,            ///< One plane without a position or an orientation.
  kStackOfPictures,    ///< Any number of such planes.
  kScaledVolume,       ///< A volume with a spacing, whose axes are taken as they are stored.
  kAxisAlignedVolume,  ///< A volume with a position, whose axes are those of the world.
  kOrientedVolume,     ///< A volume with a position and any orientation.
};

/// The errors that a format's functions throw do not name the file.
struct FormatRow {
  Format format;
  /// The endings are in lower case. Places that are not needed stay empty.
  std::array<std::string_view, 6> endings;
  Capacity capacity;
  StoredImage (*read)(const fs::path&, const ReadOptions&);
  void (*write)(const fs::path&, const ImageLayout&, const StoredSamples&, const HeaderFields&);

  /// A format whose writer can fail without saying so has this check of the written file. It is
  /// given the size of the samples in bytes. It returns false or throws InputError for a bad file.
  bool (*is_whole)(const fs::path&, int64_t) = nullptr;
  /// A format that can keep its data in a second file lists the files that a name stands for.
  std::vector<fs::path> (*files_read)(const fs::path&) = nullptr;
  std::vector<fs::path> (*files_written)(const fs::path&) = nullptr;
  /// A format whose header may leave out the spacing says whether it gives one for so many axes.
  bool (*states_spacing)(const fs::path&, int) = nullptr;
  /// A format for images that are larger than memory is also read and written box by box.
  VolumeSource (*open)(const fs::path&) = nullptr;
  void (*write_boxes)(const fs::path&, const ImageLayout&, const BoxedSamples&) = nullptr;
};

constexpr auto kFormats = std::to_array<FormatRow>({
    {.format = Format::kNifti,
     .endings = {".nii.gz", ".nii"},
     .capacity = Capacity::kOrientedVolume,
     .read = read_nifti,
     .write = write_nifti},
    {.format = Format::kNrrd,
     .endings = {".nrrd", ".nhdr"},
     .capacity = Capacity::kOrientedVolume,
     .read = read_nrrd,
     .write = write_nrrd,
     .is_whole = is_whole_nrrd,
     .files_read = nrrd_files_read,
     .files_written = nrrd_files_written,
     .states_spacing = nrrd_states_spacing},
    {.format = Format::kMetaImage,
     .endings = {".mha", ".mhd"},
     .capacity = Capacity::kOrientedVolume,
     .read = read_meta_image,
     .write = write_meta_image,
     .files_read = meta_image_files_read,
     .files_written = meta_image_files_written,
     .states_spacing = meta_image_states_spacing},
    {.format = Format::kGipl,
     .endings = {".gipl", ".gipl.gz"},
     .capacity = Capacity::kAxisAlignedVolume,
     .read = read_gipl,
     .write = write_gipl,
     .is_whole = is_whole_gipl},
    {.format = Format::kNiftiPair,
     .endings = {".hdr", ".hdr.gz", ".img", ".img.gz"},
     .capacity = Capacity::kOrientedVolume,
     .read = read_nifti_pair,
     .write = write_nifti_pair,
     .files_read = nifti_pair_files_read,
     .files_written = nifti_pair_files_written},
    {.format = Format::kPng,
     .endings = {".png"},
     .capacity = Capacity::kPicture,
     .read = read_png,
     .write = write_png,
     .is_whole = is_whole_png},
    {.format = Format::kBmp,
     .endings = {".bmp"},
     .capacity = Capacity::kPicture,
     .read = read_bmp,
     .write = write_bmp,
     .is_whole = is_whole_bmp},
    {.format = Format::kTiff,
     .endings = {".ome.tif", ".ome.tiff", ".ome.btf", ".tif", ".tiff", ".btf"},
     .capacity = Capacity::kStackOfPictures,
     .read = read_tiff,
     .write = write_tiff,
     .open = open_tiff,
     .write_boxes = write_tiled_tiff},
    {.format = Format::kZarr,
     .endings = {".ome.zarr", ".zarr"},
     .capacity = Capacity::kScaledVolume,
     .read = read_zarr,
     .write = write_zarr,
     .open = open_zarr,
     .write_boxes = write_zarr_boxes},
});

const FormatRow& row_of(Format format) {
  return *std::ranges::find(kFormats, format, &FormatRow::format);
}

std::string unknown_ending() { return "its ending is none of " + known_endings(); }

bool arrived_whole(const FormatRow& row, const fs::path& file, int64_t bytes) try {
  std::error_code missing;
  return fs::file_size(file, missing) > 0 && !missing && row.is_whole(file, bytes);
} catch (const InputError&) {
  return false;
}

/// ITK's writers pass over failed writes, so their files are read back.
void write_and_check(const FormatRow& row, const fs::path& file, const ImageLayout& layout,
                     const StoredSamples& samples, const HeaderFields& fields) {
  errno = 0;
  try {
    row.write(file, layout, samples, fields);
  } catch (const OutputError& failure) {
    throw OutputError(with_cause(failure.what(), errno));
  }
  const int error = errno;
  if (!arrived_whole(row, file, samples.bytes.size()))
    throw OutputError(with_cause("only a part of it arrived; the disk may be full", error));
}

}  // namespace

std::optional<ImageName> parse_image_name(const fs::path& file) {
  const std::string name = file.filename();
  const std::string lower = lower_case(name);
  for (const FormatRow& row : kFormats) {
    for (const std::string_view ending : row.endings) {
      if (ending.empty() || !lower.ends_with(ending)) continue;
      return ImageName{name.substr(0, name.size() - ending.size()), std::string(ending),
                       row.format};
    }
  }
  return std::nullopt;
}

std::string known_endings() {
  std::string list;
  for (const FormatRow& row : kFormats) {
    for (const std::string_view ending : row.endings) {
      if (!ending.empty()) list.append(list.empty() ? "" : " ").append(ending);
    }
  }
  return list;
}

void refuse_file_name_as_folder(const fs::path& folder) {
  constexpr auto kOtherEndings = std::to_array<std::string_view>(
      {".3mf", ".csv",  ".dcm", ".glb", ".gltf", ".gz",  ".h5",  ".hdf5", ".html", ".jpeg",
       ".jpg", ".json", ".mat", ".mgh", ".mgz",  ".mnc", ".npy", ".npz",  ".obj",  ".pdf",
       ".ply", ".raw",  ".stl", ".txt", ".vti",  ".vtk", ".vtp", ".xlsx", ".zip"});
  if (word_ending(folder.has_filename() ? folder : folder.parent_path()) == ".zarr") {
    throw OptionError(folder.string() +
                      ": this is the name of one store, but a folder is meant; for "
                      "one result leave out any / at its end, and for several see `format`");
  }
  const bool is_image = parse_image_name(folder).has_value();
  if (is_folder(folder) ||
      (!is_image && std::ranges::count(kOtherEndings, word_ending(folder)) == 0))
    return;
  throw OptionError(folder.string() + ": " +
                    (is_image ? "the output must be a folder" : unknown_ending()) +
                    "; for a folder of this name, end it with /");
}

bool is_picture(Format format) {
  const Capacity capacity = row_of(format).capacity;
  return capacity == Capacity::kPicture || capacity == Capacity::kStackOfPictures;
}

bool has_ome_ending(const fs::path& file) {
  return parse_image_name(file).value_or(ImageName()).ending.starts_with(".ome.");
}

bool has_dicom_ending(const fs::path& file) {
  const std::string ending = lower_case(file.extension());
  return ending == ".dcm" || ending == ".dicom" || ending == ".ima";
}

std::vector<fs::path> files_read_for(const fs::path& file) {
  const auto name = parse_image_name(file);
  if (!name || row_of(name->format).files_read == nullptr || !is_file(file)) return {file};
  return row_of(name->format).files_read(file);
}

std::vector<fs::path> files_written_for(const fs::path& file) {
  const auto name = parse_image_name(file);
  if (!name || row_of(name->format).files_written == nullptr) return {file};
  return row_of(name->format).files_written(file);
}

StoredImage read_image(const fs::path& file, PngValues png, Extent extent) try {
  if (is_store(file)) return read_zarr(file, {extent});
  if (is_folder(file) || is_series_path(file)) return read_dicom(file, extent);
  std::error_code error;
  if (fs::file_size(file, error) == 0) throw InputError("the file is empty");
  if (error) throw InputError(error.message());
  if (has_dicom_ending(file) || is_dicom_archive(file) || is_dicom_image(file))
    return read_dicom(file, extent);
  const auto name = parse_image_name(file);
  if (!name) throw InputError("it is no DICOM image, and " + unknown_ending());
  return row_of(name->format).read(file, {extent, png});
} catch (const InputError& error) {
  throw InputError(file.string() + ": " + error.what());
} catch (const std::bad_alloc&) {
  throw InputError(file.string() +
                   ": there is not enough memory for the size that its header gives");
}

std::optional<VolumeSource> open_boxes(const fs::path& file) {
  const auto name = parse_image_name(file);
  if (!is_store(file) && (!name || !is_file(file) || is_dicom_image(file))) return std::nullopt;
  const FormatRow& row = row_of(name && !is_store(file) ? name->format : Format::kZarr);
  if (row.open == nullptr) return std::nullopt;
  VolumeSource source = naming(file, [&] { return row.open(file); });
  source.read = [file, read = source.read](const Box& box, std::span<float> values) {
    naming(file, [&] { read(box, values); });
  };
  return source;
}

std::array<bool, 3> unstated_spacings(const fs::path& header, Format format, const Frame& frame) {
  const auto states_spacing = row_of(format).states_spacing;
  std::array<bool, 3> unstated{};
  if (states_spacing == nullptr || states_spacing(header, frame.dimensions)) return unstated;
  for (int axis = 0; axis < frame.dimensions; ++axis) unstated[axis] = frame.spacing[axis] == 1;
  return unstated;
}

void require_writable_as(const fs::path& file, const ImageLayout& layout) {
  const auto name = parse_image_name(file);
  if (!name) throw OutputError(file.string() + ": " + unknown_ending());
  const FormatRow& row = row_of(name->format);
  const auto refusal = [&](std::string_view ending, const std::string& problem) {
    return OutputError(file.string() + ": a " + std::string(ending) + " file " + problem +
                       "; choose another ending, such as .nii.gz");
  };
  if (row.capacity == Capacity::kAxisAlignedVolume && layout.frame.directions != Frame().directions)
    throw refusal(row.endings[0], "cannot hold the scan's orientation");
  if (row.capacity == Capacity::kPicture && layout.shape[0] > 1) {
    throw refusal(name->ending,
                  "holds one plane, but the scan has " + std::to_string(layout.shape[0]));
  }
}

void write_image(const fs::path& file, const ImageLayout& layout, const StoredSamples& samples,
                 const HeaderFields& fields) {
  const auto name = parse_image_name(file);
  if (!name) throw OutputError(unknown_ending());
  const FormatRow& row = row_of(name->format);
  if (row.is_whole == nullptr) {
    row.write(file, layout, samples, fields);
    return;
  }
  // The writers that need a check are ITK's, and ITK knows its endings only in lower case.
  const fs::path spelled_for_itk = file.parent_path() / (name->stem + name->ending);
  write_and_check(row, spelled_for_itk, layout, samples, fields);
  std::error_code error;
  fs::rename(spelled_for_itk, file, error);
  if (error) throw OutputError(error.message());
}

bool is_written_by_boxes(const fs::path& file) {
  const auto name = parse_image_name(file);
  return name && row_of(name->format).write_boxes != nullptr;
}

void write_boxes(const fs::path& file, const ImageLayout& layout, const BoxedSamples& samples) {
  const auto name = parse_image_name(file);
  if (!name || !is_written_by_boxes(file)) throw OutputError("its format is written only whole");
  row_of(name->format).write_boxes(file, layout, samples);
}

}  // namespace tileseg
