// What the headers of DICOM files say about their place in a series.
#pragma once

#include <filesystem>

#include "formats/stored_image.h"

namespace tileseg {

struct DicomHeader {
  std::filesystem::path file;
  std::string series;  ///< Its UID.
  std::string title;   ///< The series' number and description, for messages.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t frames = 1;
  std::vector<double> pixel_spacing;
  std::vector<double> orientation;  ///< The directions of a row and of a column.
  std::vector<Vector3> positions;   ///< One for each frame, or none.
};

/// Nothing for a file that is not DICOM or holds no image, such as a DICOMDIR or a report. Throws
/// InputError, which does not name the file, for an image that is damaged or cut short.
std::optional<DicomHeader> read_dicom_header(const std::filesystem::path& file);

}  // namespace tileseg
