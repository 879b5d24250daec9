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
  Spacing spacing{};  ///< The image's.

  Frame reoriented_frame() const { return to_reader.apply(frame, stored.shape); }
};

/// write_labels, as one of several files that appear together.
void stage_labels(StagedFiles& files, const std::filesystem::path& file, const LabelMap& labels,
                  const ScanGeometry& geometry);

}  // namespace tileseg
