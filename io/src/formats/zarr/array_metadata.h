// What the metadata of a Zarr array says, in version 2 or 3.
#pragma once

#include <filesystem>

#include "formats/stored_image.h"
#include "formats/zarr/codecs.h"
#include "json_field.h"

namespace tileseg {

/// A number for each of an array's axes.
using Sizes = std::vector<int64_t>;

struct ArrayMetadata {
  Sizes shape;
  Sizes chunk;  ///< What is packed as one. Those at the far edges are stored whole too.
  Sizes file;   ///< What one file holds: a chunk or, with shards, several.
  /// The axes in the order in which a chunk stores them, with the slowest first.
  std::vector<size_t> order;
  SampleCoding coding;
  float fill = 0;
  std::vector<Codec> codecs;  ///< They are in the order in which they were applied.
  /// A file is named by this prefix and its indices, with the separator between them all.
  std::string prefix;
  char separator = '/';
  bool has_shards = false;
  bool index_is_first = false;
  std::vector<Codec> index_codecs;
  std::vector<std::string> axis_names;  ///< It may be empty.

  int64_t chunk_bytes() const;
};

/// Parses a .zarray, or the zarr.json of an array. Throws ModelError, as Field does.
ArrayMetadata parse_array_metadata(const Field& json);

/// Returns the metadata of an array as tileseg writes it: in rows, with zstd and without shards.
ArrayMetadata plain_metadata(const Sizes& shape, const Sizes& chunk, SampleType type,
                             bool is_version_2);

}  // namespace tileseg
