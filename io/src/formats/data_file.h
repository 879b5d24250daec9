// The samples of a NRRD, MetaImage or GIPL file, which take `bytes`. ITK takes the memory that a
// header asks for, and decodes damaged data or the end of a short file into voxels without a word.
#pragma once

#include "formats/data_header.h"

namespace tileseg {

/// Throws InputError if a file is missing or too small. Reads none of them.
void require_room_for_data(const DataSection& data, int64_t bytes);

/// Unpacked, and in the files' byte order; numbers in text become this machine's doubles. Throws
/// InputError if they are damaged or too few.
Buffer<char> read_data(const DataSection& data, int64_t bytes);

}  // namespace tileseg
