// Prepares one block of a scan so that it gets the labels of a run on the whole.
#pragma once

#include "image/prepare.h"
#include "image/scan_survey.h"
#include "tileseg/predictor.h"
#include "window/tile_grid.h"

namespace tileseg {

/// A block takes its part of the whole scan's resampling and of its grid of tiles. So the tiles at
/// its edges run again for its neighbours. Boxes and axes are the scan's own.
class BlockCutter {
 public:
  /// `crop` is the scan's nonzero region. `predictor` must outlive the cutter. Throws InputError.
  BlockCutter(const Predictor& predictor, const Grid& scan, const Box& crop);

  /// Says why the model cannot run by blocks. It is empty if it can.
  std::string objection() const;
  /// The shape of the whole grid that the network sees, along the model's axes.
  const Shape& resampled_shape() const { return whole_.input.image.shape; }
  /// How many of the scan's voxels lie between a tile's first and last along each axis.
  std::array<double, 3> tile_reach() const;

  /// Returns how many tiles a block needs along one axis, where its other two do not matter.
  int64_t tiles_along(int axis, const Box& block) const;
  int64_t tiles(const Box& block) const;
  /// Bounds the memory for any block of this shape, under any crop within this cutter's. Preparing
  /// includes reading from `source`.
  Estimate bound(const Shape& block, const VolumeSource& source) const;

  /// The block must meet the crop, which must be the survey's.
  PreparedScan prepare(const ScanSurvey& survey, const Box& block) const;

 private:
  /// Returns the part of the crop that a block holds, along the model's axes and from the crop's
  /// corner.
  Box kept_by(const Box& block) const;
  /// Returns the first of the tiles that add to the logits for `kept`, and how many there are.
  std::pair<int64_t, int64_t> tiles_for(int model_axis, const Box& kept) const;
  /// `excerpt` lies on the network's grid, and `source` in the crop. The result has no voxels yet.
  PreparedVolume plan(const Box& block, const Box& excerpt, const Box& source) const;

  const Predictor& predictor_;
  const std::array<int, 3>& transpose_;
  PreparedVolume whole_;
  TileGrid grid_;
};

}  // namespace tileseg
