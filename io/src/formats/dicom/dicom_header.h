// What the tags of a DICOM file say about its frames. Lengths are in mm, in an LPS world.
#pragma once

#include <filesystem>

#include "formats/stored_image.h"

namespace tileseg {

/// One plane of pixels. Each value is the frame's own, else the shared one, else the top level's.
struct DicomFrame {
  std::optional<Vector3> position;
  std::optional<std::array<Vector3, 2>> orientation;   ///< Along a row, then along a column.
  std::optional<std::array<double, 2>> pixel_spacing;  ///< In the same order.
  /// What the tags give for the step to the next plane, which counts only without positions.
  std::optional<double> depth;
  double slope = 1;
  double intercept = 0;
  bool has_slope = false;
  bool has_intercept = false;
};

struct DicomHeader {
  std::filesystem::path file;
  std::string series;  ///< The same for the files of one series.
  std::string title;   ///< The series' number and description, for messages.
  /// Of the series, or else the name of its protocol.
  std::string description;
  std::string modality;
  std::string units;  ///< A PET's Units, or else the RescaleType.
  /// Such as "a localiser", for an image that is never a scan.
  std::string no_scan;
  bool derived = false;    ///< Computed from other images,
  bool secondary = false;  ///< or made after the examination.
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t channels = 1;
  int64_t bits = 8;                ///< That a sample takes in the file.
  std::vector<DicomFrame> frames;  ///< At least one.
  /// If not empty, why the image cannot be read. That is no matter if it is passed over.
  std::string fault;

  int64_t sample_bytes() const { return (bits + 7) / 8; }
  /// Whether the values are measurements, which stay the same however they are to be shown.
  bool is_calibrated() const { return modality == "CT" || modality == "PT"; }
};

enum class FileContent : uint8_t {
  kImage,
  kDicomWithoutImage,  ///< Such as a DICOMDIR or a report.
  kBlank,              ///< Empty, or zeros where a header would start.
  kOther,
};

struct ExaminedFile {
  FileContent content = FileContent::kOther;
  DicomHeader header;  ///< Of an image.
  std::string error;   ///< Why a blank file could not be opened, if it could not.
};

/// Throws InputError, which does not name the file, for a DICOM header that is damaged.
ExaminedFile examine_file(const std::filesystem::path& file);

}  // namespace tileseg
