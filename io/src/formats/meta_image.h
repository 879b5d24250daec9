// MetaImage (.mha and .mhd), with ITK's geometry. ITK's own library for it is not used, because
// that reports its failures by printing them.
#pragma once

#include <istream>
#include <map>

#include "formats/stored_image.h"

namespace tileseg {

using MetaFields = std::map<std::string, std::string>;

/// Leaves `stream` where data or a list of files starts.
MetaFields read_meta_fields(std::istream& stream);

/// Throws InputError, which does not name the file.
StoredImage read_meta_image(const std::filesystem::path& file, Extent extent);

/// Compressed, into the files that files_written_for() names. Throws OutputError.
void write_meta_image(const std::filesystem::path& file, const ImageLayout& layout,
                      const StoredSamples& samples, const MetaFields& more_fields);

}  // namespace tileseg
