// A .pkl file of plain Python and NumPy values.
#pragma once

#include <filesystem>

#include "pickle.h"

namespace tileseg {

/// Reads at most 256 MiB, also from within a zip. Throws ModelError, which names the file.
std::string read_pickle_bytes(const std::filesystem::path& file);

/// The numbers in a number, a NumPy scalar, an array of up to two axes, or lists and tuples of
/// those, row by row. `name` is for messages. Throws ModelError, which does not name the file.
std::vector<double> numbers_in(const PickleValue& value, const std::string& name);

}  // namespace tileseg
