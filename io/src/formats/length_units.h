// The units in which OME's formats state lengths.
#pragma once

#include <string>

namespace tileseg {

/// Takes OME-Zarr's names, such as "micrometer", and OME-XML's symbols. Throws InputError for any
/// other.
double millimetres_in(const std::string& unit);

/// Returns OME-Zarr's name for a unit that millimetres_in() gave.
std::string unit_name(double millimetres);

}  // namespace tileseg
