// OME-Zarr 0.4 and 0.5. A path names an image's group, which stands for its finest level, or the
// array of one level. Errors do not name that path.
#pragma once

#include "formats/boxed_samples.h"
#include "formats/zarr/zarr_volume.h"
#include "tileseg/blocks.h"

namespace tileseg {

/// One level of an image.
struct ZarrImage {
  std::filesystem::path array;       ///< The level's folder.
  std::filesystem::path attributes;  ///< The group's metadata. A plain array has none.
  ZarrVolume volume;
  OmeGrid grid;
  /// The values are probabilities if this is set, and count in steps of its inverse.
  std::optional<double> probability_steps;
};

/// Reads the metadata. `level` counts from 0, the finest. Throws InputError.
ZarrImage open_zarr_image(const std::filesystem::path& path, std::optional<int> level = {});

/// Returns the path that stands for all levels of an image, given that of any of them.
std::filesystem::path image_around(const std::filesystem::path& path);

StoredImage read_zarr(const std::filesystem::path& path, const ReadOptions& options);
VolumeSource open_zarr(const std::filesystem::path& path);

/// Writes version 0.5, or 0.4 for a result of a scan in that. Labels and images get a pyramid.
void write_zarr_boxes(const std::filesystem::path& path, const ImageLayout& layout,
                      const BoxedSamples& samples);
void write_zarr(const std::filesystem::path& path, const ImageLayout& layout,
                const StoredSamples& samples, const HeaderFields& fields = {});

}  // namespace tileseg
