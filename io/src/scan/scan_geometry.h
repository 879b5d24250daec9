// What a reader remembers about a scan, in order to write its results.
#pragma once

#include "files/staged_files.h"
#include "scan/orientation.h"
#include "tileseg/scan.h"

namespace tileseg {

struct ScanGeometry {
  ImageReader reader = ImageReader::kSimpleItk;
  ImageLayout stored;
  Frame frame;  ///< Where the stored voxels lie, as the reader's library sees it.
  AxisMap to_reader;
  Spacing spacing{};                   ///< The image's.
  std::filesystem::path spacing_file;  ///< Where that of a TIFF stack was looked for.
  std::string reorient;                ///< The caller's code, if the scan was turned to it.
  bool has_ome_spacing = false;  ///< Whether `spacing` is what the file's OME metadata states.

  Shape shape() const { return to_reader.apply(stored.shape); }
  /// Returns `stored`, with a unit for OME's formats only if the spacing has one.
  ImageLayout result_layout() const;
  Frame reoriented_frame() const { return to_reader.apply(frame, stored.shape); }
  /// The turn from the axes that nnU-Net's reader would give to those of the image.
  AxisMap extra_turn() const { return reorient.empty() ? AxisMap() : to_reader; }
};

struct ScanHeader {
  Shape shape{};  ///< Along the reader's axes, as is `spacing`.
  Spacing spacing{};
  int64_t buffer_bytes_per_value = 0;  ///< What reading takes beside the values.
  /// Says why no DICOM object can be made for the scan. It is empty if one can.
  std::string dicom_problem;
};

/// Throws OptionError unless `reorient` is empty, or a code such as "LPS" that suits the reader.
void check_reorient(ImageReader reader, const std::string& reorient);

/// What read_scan would find, from the files' headers. With `channels`, their number is checked
/// too.
ScanHeader read_scan_header(const std::vector<std::filesystem::path>& files, ImageReader reader,
                            const std::string& reorient = {}, std::optional<int64_t> channels = {});

/// Throws OutputError unless so many values lie on the scan's grid and `file` can hold them. Stages
/// the spacing file that goes with a TIFF stack.
void prepare_result(StagedFiles& files, const std::filesystem::path& file, const Shape& shape,
                    int64_t values, const ScanGeometry& geometry);

/// write_labels, as one of several files that appear together.
void stage_labels(StagedFiles& files, const std::filesystem::path& file, const LabelMap& labels,
                  const ScanGeometry& geometry);

}  // namespace tileseg
