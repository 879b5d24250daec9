// The cases in a folder, by the names of its files and sub-folders.
#pragma once

#include "cases.h"

namespace tileseg {

/// "_0001".
std::string channel_suffix(size_t channel);

/// The name of the case whose first channel is this file or DICOM folder: no ending, no `_0000`.
std::string case_name(const std::filesystem::path& input);

/// In order of their names, and without outputs. With `holds_results`, the files that an earlier
/// run wrote into the folder are passed over. Throws InputError if there is no case.
std::vector<Case> cases_in_folder(const std::filesystem::path& folder, const Dataset& dataset,
                                  bool holds_results);

}  // namespace tileseg
