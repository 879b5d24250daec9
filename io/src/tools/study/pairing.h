// Pairs finished masks with their scans, and names the files that describe them.
#pragma once

#include "cases/cases.h"
#include "tileseg/describe.h"
#include "tools/mask_folder.h"

namespace tileseg {

struct StudyCase {
  std::filesystem::path mask;
  /// Its `inputs` are empty if no scan is known. Its `output` is where the mask would lie in the
  /// output folder, which gives the names of its record and its other files.
  Case files;
  std::vector<std::string> warnings;  ///< They name no path.
};

struct StudyFiles {
  std::vector<StudyCase> cases;            ///< The cases, in order of their names.
  std::vector<std::string> without_masks;  ///< The names of the scans that have no mask.
  FoundInputs scans;                       ///< It keeps the indexes of DICOM folders alive.
  std::vector<std::string> warnings;
};

/// `output` is the folder for the files. Throws InputError or OptionError.
StudyFiles find_study(const DescribeOptions& options, const MaskFolder& folder,
                      const std::filesystem::path& output);

}  // namespace tileseg
