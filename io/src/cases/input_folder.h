// The cases in a folder, by the names of its files and sub-folders.
#pragma once

#include "cases/cases.h"
#include "scan/input_names.h"

namespace tileseg {

/// Returns the cases without outputs. Unless `results_ending` is empty, the masks that an earlier
/// run wrote into the folder with that ending are passed over. Throws InputError if there is no
/// case.
FoundInputs cases_in_folder(const std::filesystem::path& folder, const Dataset& dataset,
                            const std::string& results_ending);

/// The files and sub-folders of `folder` that none of its cases reads or writes, but for hidden
/// ones and for what holds the results.
std::vector<std::filesystem::path> passed_over_in(const std::filesystem::path& folder,
                                                  const std::vector<Case>& cases,
                                                  const std::filesystem::path& output);

}  // namespace tileseg
