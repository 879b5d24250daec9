// The manifest of a cohort's unfinished cases.
#pragma once

#include "tileseg/cohort.h"

namespace tileseg {

/// Whether the file is one of these, which may be replaced.
bool is_retry_manifest(const std::filesystem::path& file);

/// Adds a warning for each case that a manifest cannot name. Throws OutputError.
void write_retry_manifest(const std::filesystem::path& file, CohortStatus& status);

}  // namespace tileseg
