// nnU-Net's names for the files of a case, such as `case_0001.nii.gz`.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tileseg {

/// The length of a suffix such as "_0000".
inline constexpr size_t kChannelSuffixLength = 5;

/// Returns "_0001" for channel 1.
std::string channel_suffix(size_t channel);

/// Returns 1 for "case_0001", and nothing for a stem without such a suffix.
std::optional<int> channel_number(const std::string& stem);

/// Returns the name of a file or DICOM folder, without its ending. An image within a store, such as
/// `plate.zarr/A/1`, is named like "plate_A_1".
std::string stem_of(const std::filesystem::path& input);

/// Returns the name of the case whose first channel is this file or DICOM folder. That is its stem
/// without `_0000`. An archive or the path of a series gives the name of its study instead, which
/// takes a look at all of its files.
std::string case_name(const std::filesystem::path& input);

/// Returns a message about a case without the paths of its inputs, which may hold a patient's name
/// and differ between runs. Among several channels, a path becomes "channel 1" or the like.
std::string without_paths(const std::string& message,
                          const std::vector<std::filesystem::path>& inputs);

}  // namespace tileseg
