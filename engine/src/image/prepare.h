// nnU-Net's preprocessing, in its order: transpose, crop, normalise, resample.
#pragma once

#include "image/resample.h"

namespace tileseg {

/// What the network slides over.
struct NetworkInput {
  Image image;
  /// A cascade's earlier labels on the image's grid. They become one-hot channels a tile at a
  /// time, because labels x voxels can be far larger than everything else.
  Buffer<int16_t> previous_stage;
  ResamplePlan to_model;  ///< From the crop to the image's grid.
  /// Whether the image's voxels are still those of the crop.
  bool awaits_resampling = false;
};

/// kLater leaves it to whichever side holds the input when the tiles run.
enum class ResampleWhen : uint8_t { kNow, kLater };

/// Where the input for one block lies on the grid that the network would see for the whole scan.
struct Excerpt {
  Shape whole{};
  Shape origin{};
};

struct PreparedVolume {
  Model model;
  Shape scan_shape{};  ///< Along the scan's own axes.
  Box crop;            ///< Along the model's axes.
  Grid source;         ///< Of the crop.
  NetworkInput input;
  ResamplePlan back_to_scan;       ///< For logits, from the input's grid to the crop.
  std::optional<Excerpt> excerpt;  ///< It is set if the "scan" is one block of a larger one.
};

/// Everything but the voxels, for a scan whose nonzero region, along its own axes, is `box`.
PreparedVolume plan_preparation(const Model& model, const Grid& scan, const Box& box,
                                ResampleWhen when);

/// The size of both plans' weights, with the copy in fp32 that a pass makes.
int64_t table_bytes(const PreparedVolume& planned);
/// The most that the network's input takes on the host, and the most that prepare() holds at once.
int64_t input_bytes(const PreparedVolume& planned);
int64_t preparing_bytes(const PreparedVolume& planned);

PreparedVolume prepare(const Model& model, const Image& scan, const LabelMap* previous_stage,
                       ResampleWhen when = ResampleWhen::kNow);

/// The input with any resampling that it awaits done, on the host.
NetworkInput resampled(NetworkInput input);

}  // namespace tileseg
