// Brings the network's input to the executor: tile by tile from the host, or whole to its device.
#pragma once

#include "image/prepare.h"
#include "window/executor.h"

namespace tileseg {

/// Lives inside a run's InferenceMode. Its arguments outlive it.
class TileSource {
 public:
  /// The input is kept on `device`, and resampled there if that is still owed.
  TileSource(const NetworkInput& input, const Pipeline& pipeline, const TileGrid& grid,
             at::Device device);

  /// What a source on a device other than the CPU takes there at most, in bytes.
  static int64_t device_bytes(const NetworkInput& input);

  /// Points `tile` to the input at its origin, which stays valid until the next call.
  void fill(Tile& tile);

 private:
  int64_t one_hot_channels() const;
  void keep_on_device(at::Device device);
  /// Writes the image's channels, then one for each label of a previous stage, with zeros in the
  /// padding.
  void gather(const Shape& origin);

  NetworkInput input_;
  const Pipeline& pipeline_;
  const TileGrid& grid_;
  Buffer<float> tile_;
  ResidentInput resident_;
};

}  // namespace tileseg
