// Scans and results that are too large for memory, and so are read and written box by box.
#pragma once

#include <functional>

#include "tileseg/volume.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// A scan that gives the same values whenever a box of it is read.
struct VolumeSource {
  int64_t channels = 1;
  Shape shape{};
  Spacing spacing{1, 1, 1};
  /// Fills `values` with the box's voxels, as (channel, z, y, x).
  std::function<void(const Box& box, std::span<float> values)> read;
  /// The pieces in which the scan is stored, so that reading less than one saves no time.
  Shape chunk{1, 1, 1};
  /// The memory that a read takes beside `values`: this much, and so much more for each value.
  int64_t buffer_bytes = 0;
  int64_t buffer_bytes_per_value = 0;
};

/// Returns a source that reads from an image in memory, whose voxels it shares.
VolumeSource source_of(const Image& image);

/// Receives a result block by block. Each voxel comes once, and a receiver may keep what it gets.
struct VolumeSink {
  std::function<void(const Box& block, const LabelMap& labels)> write_labels;
  /// If this is set, it gets each class or region of a block in turn, before the block's labels.
  std::function<void(const Box& block, int64_t index, const Buffer<float>& probabilities)>
      write_probabilities;
  /// Blocks consist of whole chunks of this shape, except at the scan's far edges.
  Shape chunk{1, 1, 1};
  /// Says whether an earlier run has written a chunk. Blocks are then cut down to the box around
  /// their other chunks, or passed over. It may be empty.
  std::function<bool(const Box& chunk)> has_chunk;
};

/// How a scan was walked. Blocks outside its nonzero region need no network, and do not count.
struct BlockCounts {
  Shape shape{};  ///< The blocks' shape, except at the far edges.
  int64_t predicted = 0;
  int64_t resumed = 0;  ///< The blocks that an earlier run had finished.
};

#pragma GCC visibility pop
}  // namespace tileseg
