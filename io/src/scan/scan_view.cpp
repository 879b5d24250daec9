#include "scan/scan_view.h"

#include "files/paths.h"
#include "files/text.h"
#include "formats/formats.h"
#include "formats/nifti/nifti_geometry.h"
#include "formats/tiff/tiff_description.h"
#include "formats/zarr/ome_zarr.h"
#include "scan/input_names.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// nnU-Net's stand-in for the distance between the planes of a 2D image.
constexpr double kPlaneDistance = 999;

bool uses_nibabel(ImageReader reader) {
  return reader == ImageReader::kNibabel || reader == ImageReader::kNibabelWithReorient;
}

/// Chooses the reader's axes by its library's way of finding RAS.
void orient(View& view, const std::string& reorient, AxisMap (*map_to_ras)(const Frame&)) {
  ScanGeometry& geometry = view.geometry;
  const bool volume = geometry.frame.dimensions == 3;
  std::vector<std::string>& warnings = view.image.warnings;
  if (reorients(geometry.reader)) {
    if (volume) geometry.to_reader = map_to_ras(geometry.frame);
    if (volume && !view.image.has_orientation) {
      warnings.push_back("it holds no orientation, which the model needs; " +
                         orientation_code(geometry.to_reader) + " is assumed");
    }
  } else if (!reorient.empty() && volume && view.image.has_orientation) {
    geometry.reorient = reorient;
    geometry.to_reader = map_to_ras(geometry.frame).then(map_from_ras(reorient));
  } else if (!reorient.empty()) {
    warnings.push_back("it holds no orientation in 3D, so it is not turned to " + reorient);
  }
}

void view_as_itk(View& view, const std::string& reorient) {
  ScanGeometry& geometry = view.geometry;
  if (const float intercept = view.image.itk_only_intercept; intercept != 0) {
    for (float& value : view.image.voxels) value += intercept;
  }
  orient(view, reorient, itk_map_to_ras);
  geometry.spacing = array_spacing(geometry.reoriented_frame().spacing, geometry.frame.dimensions);
}

void view_as_nibabel(View& view, const std::string& reorient) {
  ScanGeometry& geometry = view.geometry;
  const auto& nifti = geometry.stored.nifti;
  const int dimensions = geometry.frame.dimensions;
  Vector3 spacing = nifti ? nibabel_zooms(*nifti) : geometry.frame.spacing;
  if (nifti) geometry.frame = nibabel_frame(*nifti, geometry.stored.shape);
  geometry.frame.dimensions = dimensions;
  orient(view, reorient, nibabel_map_to_ras);
  if (geometry.to_reader != AxisMap()) {
    // When it turns an image, nibabel rewrites the header's fp32 spacing from the affine.
    spacing = geometry.reoriented_frame().spacing;
    for (double& value : spacing) value = static_cast<float>(value);
  }
  geometry.spacing = array_spacing(spacing, dimensions);
}

void view_as_stack(View& view) {
  Shape& shape = view.geometry.stored.shape;
  if (shape[0] == 1 && view.image.channels_are_planes) std::swap(shape[0], view.image.channels);
  view.geometry.stored.frame.dimensions = 3;
  view.geometry.spacing = array_spacing(view.geometry.frame.spacing, 3);
}

void view_as_picture(View& view, const fs::path& file) {
  // scikit-image takes the three or four pages of a grey TIFF for colours.
  Shape& shape = view.geometry.stored.shape;
  if (view.image.channels == 1 && (shape[0] == 3 || shape[0] == 4) && is_tiff(file))
    std::swap(shape[0], view.image.channels);
  if (shape[0] > 1) throw InputError("it is a volume, but the model takes 2D pictures");
  view.geometry.spacing = {kPlaneDistance, 1, 1};
}

/// tifffile calls the pages of any volume channels unless it is told their axis. So they count as
/// channels only if so many are wanted.
void settle_pages(StoredImage& image, int64_t wanted_channels) {
  ImageLayout& layout = image.layout;
  if (!std::exchange(image.planes_may_be_channels, false) || layout.shape[0] == 1) return;
  if (image.channels == 1 && layout.shape[0] == wanted_channels) {
    std::swap(layout.shape[0], image.channels);
    layout.frame.dimensions = 2;
    return;
  }
  layout.ome.reset();  // It has no size along the pages.
  image.warnings.push_back("its description calls its " + std::to_string(layout.shape[0]) +
                           " pages channels, but they are taken for planes, as in nnU-Net");
}

}  // namespace

Spacing array_spacing(const Vector3& spacing, int dimensions) {
  const double planes =
      dimensions == 2 ? kPlaneDistance * std::max(spacing[0], spacing[1]) : spacing[2];
  return {planes, spacing[1], spacing[0]};
}

bool reorients(ImageReader reader) {
  return reader == ImageReader::kSimpleItkWithReorient ||
         reader == ImageReader::kNibabelWithReorient;
}

bool takes_pictures(ImageReader reader) {
  return reader == ImageReader::kNaturalImage2D || reader == ImageReader::kTiff3D;
}

void check_reorient(ImageReader reader, const std::string& reorient) {
  if (reorient.empty()) return;
  const bool ras = map_from_ras(reorient) == AxisMap();
  if (takes_pictures(reader)) {
    throw OptionError(
        "the model was trained on pictures, which have no orientation, so it takes no `reorient`");
  }
  if (reorients(reader) && !ras) {
    throw OptionError("the model's reader turns every scan to RAS, so it takes no `reorient` of " +
                      reorient);
  }
}

View read_view(const fs::path& file, ImageReader reader, const std::string& reorient, Extent extent,
               int64_t wanted_channels) {
  const bool natural = reader == ImageReader::kNaturalImage2D;
  StoredImage image = read_image(file, natural ? PngValues::kScikitImage : PngValues::kItk, extent);
  settle_pages(image, wanted_channels);
  return view_of(std::move(image), file, reader, reorient);
}

View view_of(StoredImage image, const fs::path& file, ImageReader reader,
             const std::string& reorient) {
  const bool natural = reader == ImageReader::kNaturalImage2D;
  View view{std::move(image), {}};
  // Only ITK heeds a TIFF's resolution.
  if ((natural || reader == ImageReader::kTiff3D) && is_tiff(file))
    view.image.layout.frame.spacing = {1, 1, 1};
  view.geometry = {reader, view.image.layout, view.image.layout.frame, {}, {}};
  view.geometry.has_ome_spacing = view.image.layout.ome && is_store(file);
  try {
    if (!natural && !view.image.missing_spacing.empty()) {
      throw InputError(view.image.missing_spacing +
                       ", so the size of its voxels is not known; export it with that tag, or "
                       "save it as NIfTI with the right spacing");
    }
    if (natural) {
      view_as_picture(view, file);
    } else if (reader == ImageReader::kTiff3D) {
      view_as_stack(view);
    } else if (uses_nibabel(reader)) {
      view_as_nibabel(view, reorient);
    } else {
      view_as_itk(view, reorient);
    }
  } catch (const InputError& error) {
    throw InputError(file.string() + ": " + error.what());
  }
  view.image.voxels = view.geometry.to_reader.apply(view.image.voxels, view.geometry.stored.shape);
  return view;
}

std::string stored_orientation(const View& view) try {
  const ScanGeometry& geometry = view.geometry;
  if (geometry.frame.dimensions != 3 || !view.image.has_orientation) return {};
  return orientation_code(uses_nibabel(geometry.reader) ? nibabel_map_to_ras(geometry.frame)
                                                        : itk_map_to_ras(geometry.frame));
} catch (const InputError&) {
  return {};  // its axes do not span space
}

bool is_tiff(const fs::path& file) {
  const auto name = parse_image_name(file);
  return name && name->format == Format::kTiff;
}

bool takes_spacing_file(const fs::path& image) { return is_tiff(image) || is_store(image); }

fs::path spacing_file(const fs::path& image, bool has_channel_number) {
  const fs::path whole = is_store(image) ? image_around(image) : image;
  // Both slide.json and slide.ome.json are natural names beside slide.ome.tif.
  if (fs::path longer = fs::path(whole).replace_extension(".json");
      has_ome_ending(whole) && is_present(longer))
    return longer;
  std::string stem = stem_of(whole);
  if (has_channel_number && stem.ends_with("_0000")) stem.resize(stem.rfind('_'));
  return (is_store(image) ? store_around(image) : image).parent_path() / (stem + ".json");
}

void add_stack_spacing(View& view, const fs::path& file) {
  ScanGeometry& geometry = view.geometry;
  if (geometry.reader == ImageReader::kNaturalImage2D || !takes_spacing_file(file)) return;
  const fs::path beside = spacing_file(file, /*has_channel_number=*/true);
  if (geometry.has_ome_spacing && !is_present(beside)) return;
  geometry.has_ome_spacing = false;
  geometry.spacing_file = beside;
  if (is_present(geometry.spacing_file)) {
    std::ranges::transform(read_tiff_spacing(geometry.spacing_file),
                           geometry.stored.ome.value_or(OmeGrid()).coarsening,
                           geometry.spacing.begin(), std::multiplies());
    std::ranges::reverse_copy(geometry.spacing, geometry.stored.frame.spacing.begin());
    geometry.frame.spacing = geometry.stored.frame.spacing;
  } else if (geometry.stored.frame.dimensions == 3) {
    view.image.warnings.push_back("there is no " + geometry.spacing_file.filename().string() +
                                  ", so a spacing of " + triple_text(geometry.spacing) +
                                  " is assumed");
  }
}

}  // namespace tileseg
