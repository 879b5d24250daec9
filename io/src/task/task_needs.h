// What the caller wants from the run of a task, which decides what the run keeps in memory.
#pragma once

#include "labels/consensus.h"
#include "labels/pieces.h"

namespace tileseg {

struct TaskNeeds {
  ConsensusPlan consensus;
  /// Whether the caller keeps the scan's voxels until the end, to show or to measure them.
  bool scan_voxels = false;
  /// The most bytes for each voxel that any of the caller's steps after the network takes.
  int64_t finishing_bytes_per_voxel = 0;
  /// The bytes for each voxel that come on top of those if the scan was turned.
  int64_t turning_bytes_per_voxel = 0;
  /// Whether one of those steps writes a file box by box, which takes some buffers.
  bool writes_boxes = false;

  /// Notes one more step after the network. The steps run one after another.
  void add_step(int64_t bytes_per_voxel) {
    finishing_bytes_per_voxel = std::max(finishing_bytes_per_voxel, bytes_per_voxel);
  }
  void add_postprocessing() { add_step(kPieceBytesPerVoxel); }
};

}  // namespace tileseg
