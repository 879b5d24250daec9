// The values of a DICOM file's frames. GDCM decodes the pixels, and is asked nothing else.
#pragma once

#include <functional>

#include "formats/dicom/dicom_header.h"

namespace tileseg {

/// Where the values of one channel of a frame go.
using PlaneFinder = std::function<std::span<float>(int64_t frame, int64_t channel)>;

/// Colours come as red, green and blue, and greys that are not calibrated with white highest.
/// Returns a warning, which is mostly empty, or throws InputError. Neither names the file.
std::string read_frames(const DicomHeader& header, const PlaneFinder& plane_of);

}  // namespace tileseg
