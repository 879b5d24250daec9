// One file as each of nnU-Net's readers sees it.
#pragma once

#include "scan/scan_geometry.h"

namespace tileseg {

struct View {
  StoredImage image;  ///< Its voxels lie along the reader's axes.
  ScanGeometry geometry;
  bool is_resampled = false;  ///< It has been given the grid of the case's first channel.

  Shape shape() const { return geometry.shape(); }
};

/// Turns a spacing along x, y and z into that of nnU-Net's array for an image of so many axes.
Spacing array_spacing(const Vector3& spacing, int dimensions);

/// Whether the reader turns every scan to RAS.
bool reorients(ImageReader reader);
/// Whether the reader knows no orientation.
bool takes_pictures(ImageReader reader);

/// `reorient` has passed check_reorient(). `wanted_channels` decides if a file leaves open whether
/// its pages are channels. Throws InputError, naming the file.
View read_view(const std::filesystem::path& file, ImageReader reader, const std::string& reorient,
               Extent extent, int64_t wanted_channels = 1);
/// Makes the view of an image that was read from `file`.
View view_of(StoredImage image, const std::filesystem::path& file, ImageReader reader,
             const std::string& reorient);

/// The code of the file's own axes, as the reader's library finds it. Empty if it has none in 3D.
std::string stored_orientation(const View& view);

// The next three functions take the files of one case, and throw InputError, which names a file.

std::vector<View> read_views(const std::vector<std::filesystem::path>& files, ImageReader reader,
                             const std::string& reorient, Extent extent,
                             int64_t wanted_channels = 1);
/// The views must line up or share a frame of reference and, with `channels`, have so many.
/// `resample_channels` is as in BatchOptions.
ScanHeader header_of(std::vector<View> views, const std::vector<std::filesystem::path>& files,
                     std::optional<int64_t> channels, bool resample_channels = false);
/// The scan takes the views' voxels. Views of headers give a scan without voxels.
Scan scan_of(std::vector<View>& views, const std::vector<std::filesystem::path>& files,
             int64_t channels, bool resample_channels = false);

/// Throws InputError, which names the file, unless every value of an alpha channel is `opaque`.
void require_opaque(std::span<const float> alpha, float opaque, const std::filesystem::path& file);
/// Replaces NaN and infinite values by 0, and returns how many there were.
int64_t zero_non_finite(std::span<float> values);

bool is_tiff(const std::filesystem::path& file);

/// Whether a file beside the image may state its spacing, as for a TIFF or a store.
bool takes_spacing_file(const std::filesystem::path& image);
/// `case.json` for `case.tif` or `case.ome.zarr` and, if it has a channel number, for
/// `case_0000.tif`.
std::filesystem::path spacing_file(const std::filesystem::path& image, bool has_channel_number);

/// Gives the view of a case's first file the spacing from the file beside it, if it takes one.
void add_stack_spacing(View& view, const std::filesystem::path& file);

}  // namespace tileseg
