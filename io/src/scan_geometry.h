// What a reader remembers about a scan, in order to write its results.
#pragma once

#include "orientation.h"
#include "staged_files.h"
#include "tileseg/scan.h"

namespace tileseg {

struct ScanGeometry {
  ImageReader reader = ImageReader::kSimpleItk;
  ImageLayout stored;
  Frame frame;  ///< Of the stored voxels, as the reader's library sees it.
  AxisMap to_reader;
  Spacing spacing{};                   ///< The image's.
  std::filesystem::path spacing_file;  ///< Where that of a TIFF stack was looked for.

  Frame reoriented_frame() const { return to_reader.apply(frame, stored.shape); }
};

struct ScanHeader {
  Shape shape{};  ///< Along the reader's axes, as is `spacing`.
  Spacing spacing{};
  int64_t buffer_bytes_per_value = 0;  ///< What reading takes beside the values.
};

/// What read_scan would find, from the files' headers.
ScanHeader read_scan_header(const std::vector<std::filesystem::path>& files, ImageReader reader,
                            const std::string& reorient = {});

/// write_labels, as one of several files that appear together.
void stage_labels(StagedFiles& files, const std::filesystem::path& file, const LabelMap& labels,
                  const ScanGeometry& geometry);

}  // namespace tileseg
