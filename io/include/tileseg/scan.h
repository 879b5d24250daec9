// Image files in and out, as each of nnU-Net's readers sees them.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tileseg/model_folder.h"

namespace tileseg {

/// Where a scan's voxels lie in its file and in the world. Opaque; it is for writing results.
struct ScanGeometry;

struct Scan {
  Image image;  ///< Along the reader's axes, so reoriented if the reader or caller asks.
  std::shared_ptr<const ScanGeometry> geometry;
  std::vector<std::string> warnings;
};

/// Stacks the channels of `files`, in order; a folder stands for the DICOM series in it. A
/// picture's opaque alpha channel is dropped if the scan would otherwise have more than
/// `channels`. With a code such as "LPS" in `reorient`, the x, y and z axes are swapped and
/// reversed to point those ways. Throws InputError, naming the file, or OptionError for the code.
Scan read_scan(const std::vector<std::filesystem::path>& files, ImageReader reader,
               int64_t channels, const std::string& reorient = {});

/// A label map that lies on the grid of `scan`, such as a cascade's earlier result. Throws
/// InputError.
LabelMap read_labels(const std::filesystem::path& file, const Scan& scan);

/// Writes labels along the reader's axes in the scan's own orientation and geometry, in the
/// format that the file's ending names. The file appears whole or not at all. Throws OutputError.
void write_labels(const std::filesystem::path& file, const LabelMap& labels,
                  const ScanGeometry& geometry);

}  // namespace tileseg
