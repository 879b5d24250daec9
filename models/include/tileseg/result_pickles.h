// The .pkl files that nnU-Net leaves with its results, read as data. Nothing in them is executed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "tileseg/errors.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// Of the voxels that have any of `labels`, those outside the largest connected piece become
/// `background`.
struct KeepLargestStep {
  std::vector<uint16_t> labels;
  uint16_t background = 0;
  bool operator==(const KeepLargestStep&) const = default;
};

/// The steps of a postprocessing.pkl. Throws ModelError, which names any function or argument
/// that is not built in.
std::vector<KeepLargestStep> read_postprocessing_steps(const std::filesystem::path& file);

/// What the .pkl beside a .npz says about a case's geometry, under nnU-Net's names. Whatever the
/// case's reader does not record is empty.
struct CaseProperties {
  std::vector<double> spacing;  ///< z, y, x.
  std::vector<double> sitk_spacing;
  std::vector<double> sitk_origin;
  std::vector<double> sitk_direction;   ///< Row by row, as are the affines.
  std::vector<double> original_affine;  ///< 4 by 4.
  std::vector<double> reoriented_affine;
  std::string original_orientation;  ///< Such as "LPS".
  std::string pickle;                ///< The whole file.
};

/// The numbers are finite, and their counts fit each other. Throws InputError, naming the file.
CaseProperties read_case_properties(const std::filesystem::path& file);
/// The same from such a file's bytes.
CaseProperties parse_case_properties(std::string pickle_bytes);

#pragma GCC visibility pop
}  // namespace tileseg
