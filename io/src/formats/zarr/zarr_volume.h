// The chunks of one Zarr array on the disk, seen as channels of a volume.
#pragma once

#include "formats/zarr/array_metadata.h"
#include "support/boxes.h"

namespace tileseg {

/// Says which of an array's axes hold the channels, z, y and x. One that is absent has a size of 1.
/// The array's other axes must have that size too.
using AxisRoles = std::array<std::optional<size_t>, 4>;

/// Any thread may call any member.
class ZarrVolume {
 public:
  ZarrVolume(std::filesystem::path folder, ArrayMetadata metadata, const AxisRoles& roles);

  const ArrayMetadata& metadata() const { return metadata_; }
  int64_t channels() const { return along(metadata_.shape, 0); }
  Shape shape() const { return in_space(metadata_.shape); }
  Shape chunk() const { return in_space(metadata_.chunk); }
  /// The most memory that a read takes beside its values.
  int64_t buffer_bytes() const;

  /// Fills `values` with a box of consecutive channels from `first_channel` on, as many as it has
  /// room for. A missing chunk gives the fill value. Throws InputError, which names a damaged one.
  void read(int64_t first_channel, const Box& box, std::span<float> values) const;

  // The rest is for arrays of plain_metadata(), whose chunks hold one channel.

  /// Returns the file of the chunk that holds a voxel.
  std::filesystem::path file_of(int64_t channel, const Shape& voxel) const;
  /// Writes the chunk that starts at `voxel`, from values that cover `box`. They are multiplied by
  /// `scale` and rounded. The file appears whole or not at all. Throws OutputError.
  template <class Value>
  void write(int64_t channel, const Shape& voxel, const Box& box, const Value* values,
             float scale = 1) const;

 private:
  /// A part of the array: some channels of a box.
  struct Region {
    int64_t first_channel = 0;
    int64_t channels = 1;
    Box box;
  };
  class StoredFile;

  int64_t along(const Sizes& sizes, size_t role) const;
  Shape in_space(const Sizes& sizes) const;
  /// Returns a voxel's index along each of the array's axes.
  Sizes place_of(int64_t channel, const Shape& voxel) const;
  void read_file(const Region& file, const Region& wanted, float* values) const;
  void read_chunk(const StoredFile& file, const Region& chunk, const Region& wanted,
                  float* values) const;

  std::filesystem::path folder_;
  ArrayMetadata metadata_;
  AxisRoles roles_;
  Sizes strides_;  ///< The distance along each axis within a chunk, in samples.
};

}  // namespace tileseg
