// What the header of a NRRD, MetaImage or GIPL file says about where its samples are. ITK's
// libraries pass a file's name to printf, and leave the slices of missing files uninitialised.
#pragma once

#include "formats/formats.h"

namespace tileseg {

enum class Encoding : uint8_t { kRaw, kText, kDeflate, kBzip2 };

struct DataSection {
  /// At least one. Each holds an equal share of the samples, in this order.
  std::vector<std::filesystem::path> files;
  Encoding encoding = Encoding::kRaw;
  bool big_endian = false;
  // In each file, the samples follow all three of these.
  int64_t offset = 0;
  int64_t skipped_lines = 0;
  int64_t skipped_bytes = 0;  ///< Of the unpacked data; -1 for all but the samples at its end.
};

/// Throws InputError for a header that ITK's libraries cannot safely read, or that names too few
/// files.
DataSection find_data(const std::filesystem::path& header, Format format);

/// The files of find_data(); none if it throws.
std::vector<std::filesystem::path> data_files_of(const std::filesystem::path& header,
                                                 Format format);

/// Whether a MetaImage header says how its axes lie, in a way that ITK reads.
bool meta_states_orientation(const std::filesystem::path& header);

/// For x, y and z, whether `frame`, which was read from `header`, has a spacing that the header
/// does not give. Throws InputError for a malformed one. Only NRRD and MetaImage can lack one.
std::array<bool, 3> unstated_spacings(const std::filesystem::path& header, Format format,
                                      const Frame& frame);

/// Whether a .mhd or .nhdr file at this path can name its data file so that ITK does not take the
/// name for a pattern or a list. If not, it is written with the data inside it.
bool can_name_data_file(const std::filesystem::path& header);

}  // namespace tileseg
