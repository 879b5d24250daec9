// Scans as a model needs them: along the axes of its training files, and of its kind.
#pragma once

#include "tileseg/inspect.h"
#include "tileseg/scan.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// How the voxels of a model's training files were stored. plans.json does not say.
struct TrainingOrientation {
  enum class Source : uint8_t {
    kUnknown,
    kReader,           ///< It turns every scan to RAS.
    kStated,           ///< By the caller.
    kValidationMasks,  ///< All masks in `fold_*/validation` agree.
    kIgnored,          ///< The model takes pictures, or the caller said "none".
  };
  Source source = Source::kUnknown;
  std::string
      code;  ///< Where the x, y and z axes point, such as "RAS". Empty if that is not known.
};

/// `reorient` is as in BatchOptions. Throws OptionError, or ModelError for a damaged zip.
TrainingOrientation training_orientation(const ModelFolder& model,
                                         const std::string& reorient = {});

/// Reads a case as a batch does: turned where the model needs that, and refused if it is a DICOM
/// series of the wrong kind. to_stored_axes and write_labels turn the labels back. Throws
/// InputError, and as training_orientation does.
Scan read_scan_for(const ModelFolder& model, const std::vector<std::filesystem::path>& files,
                   const std::string& reorient = {});

/// Describes an image file or a DICOM series, or else what inspect() takes, with the orientation.
/// Throws InputError for a scan that cannot be read, and as inspect() does.
Inspection inspect_model_or_scan(const std::filesystem::path& path,
                                 const LoadOptions& options = {});

#pragma GCC visibility pop
}  // namespace tileseg
