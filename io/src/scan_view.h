// One file as each of nnU-Net's readers sees it.
#pragma once

#include "scan_geometry.h"

namespace tileseg {

struct View {
  StoredImage image;  ///< Its voxels lie along the reader's axes.
  ScanGeometry geometry;

  Shape shape() const { return geometry.to_reader.apply(geometry.stored.shape); }
};

/// `reorient` has passed check_reorient(). Throws InputError, naming the file.
View read_view(const std::filesystem::path& file, ImageReader reader, const std::string& reorient,
               Extent extent);
/// The same for what `file` holds.
View view_of(StoredImage image, const std::filesystem::path& file, ImageReader reader,
             const std::string& reorient);

bool is_tiff(const std::filesystem::path& file);

/// `case.json` for `case.tif` and, if it has a channel number, for `case_0000.tif`.
std::filesystem::path spacing_file(const std::filesystem::path& tiff, bool has_channel_number);

/// Gives the view of a TIFF, a case's first file, the spacing from the file beside it.
void add_stack_spacing(View& view, const std::filesystem::path& file);

}  // namespace tileseg
