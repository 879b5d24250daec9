// TIFF pictures and stacks, through libtiff. ITK's reader crashes on ordinary ones.
#pragma once

#include <filesystem>

#include "formats/boxed_samples.h"
#include "tileseg/blocks.h"

namespace tileseg {

StoredImage read_tiff(const std::filesystem::path& file, const ReadOptions& options);
VolumeSource open_tiff(const std::filesystem::path& file);

/// Writes one compressed page for each plane, and nothing of the frame. A .btf file is tiled.
void write_tiff(const std::filesystem::path& file, const ImageLayout& layout,
                const StoredSamples& samples, const HeaderFields& fields = {});

/// Writes a BigTIFF with a page of compressed tiles for each plane.
void write_tiled_tiff(const std::filesystem::path& file, const ImageLayout& layout,
                      const BoxedSamples& samples);

}  // namespace tileseg
