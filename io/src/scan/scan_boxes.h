// Scans and results that pass box by box between their files' axes and the reader's.
#pragma once

#include <set>

#include "formats/boxed_samples.h"
#include "scan/scan_view.h"
#include "tileseg/blocks.h"

namespace tileseg {

struct BoxedScan {
  Scan scan;            ///< It has no voxels.
  VolumeSource source;  ///< It gives the values that scan_of() would.
  /// The warnings about the values that have been read so far.
  std::shared_ptr<const std::set<std::string>> value_warnings;
};

/// Takes views of headers, and otherwise what scan_of() takes. Returns nothing if a file can be
/// read only whole, or must be resampled. Throws InputError, which names a file.
std::optional<BoxedScan> boxed_scan_of(std::vector<View> views,
                                       const std::vector<std::filesystem::path>& files,
                                       int64_t channels, bool resample_channels);

/// Returns a reader of the volume that `map` makes of `read`'s, which has this shape.
ChannelReader turned(ChannelReader read, const AxisMap& map, const Shape& shape);

/// Stages an image whose samples lie along the reader's axes, in the scan's own axes and geometry.
/// Throws OutputError, which names the file, and what the samples' reader throws.
void stage_boxes(StagedFiles& files, const std::filesystem::path& file, BoxedSamples samples,
                 const ScanGeometry& geometry);

}  // namespace tileseg
