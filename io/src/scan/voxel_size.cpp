#include "scan/voxel_size.h"

#include <cmath>

#include "formats/nifti/nifti_geometry.h"
#include "formats/vector3.h"

namespace tileseg {
namespace {

/// In cubic mm. A NIfTI of a tilted gantry has the shear only in its sform. If its qform lies in
/// the slices' planes, as dcm2niix and we write it, the third spacing is their distance. Otherwise
/// the sform counts, whose third column is the longer step from one slice to the next.
double voxel_volume(const ImageLayout& layout) {
  const Frame& frame = layout.frame;
  const double area = frame.spacing[0] * frame.spacing[1];
  if (layout.nifti && layout.nifti->sform_code > 0 && frame.dimensions == 3) {
    constexpr double kTolerance = 1e-3;
    const Frame sform = nibabel_frame(*layout.nifti, layout.shape);
    const Vector3 zooms = nibabel_zooms(*layout.nifti);
    const double cosine = std::abs(determinant(sform.directions));
    const Vector3 normal = cross(sform.directions[0], sform.directions[1]);
    const bool has_planes =
        layout.nifti->qform_code > 0 && length(cross(frame.directions[2], normal)) < kTolerance;
    if (!has_planes && cosine > 0 && cosine < 1 - kTolerance * kTolerance &&
        std::abs(sform.spacing[0] / zooms[0] - 1) < kTolerance)
      return area * frame.spacing[2] * sform.spacing[2] / zooms[2] * cosine;
  }
  return area * frame.spacing[2] * std::abs(determinant(frame.directions));
}

}  // namespace

VoxelSize voxel_size(const ScanGeometry& geometry) {
  using Unit = VoxelSize::Unit;
  if (geometry.reader == ImageReader::kNaturalImage2D) return {Unit::kPixel, true, {1, 1, 1}, 1};
  // The stored frame is in mm, whatever unit the model's reader takes from a NIfTI header.
  const Frame& frame = geometry.stored.frame;
  const Spacing spacing{frame.spacing[2], frame.spacing[1], frame.spacing[0]};
  const bool is_unitless_store =
      geometry.has_ome_spacing && geometry.stored.ome.value_or(OmeGrid()).millimetres == 0;
  if (!geometry.spacing_file.empty() || is_unitless_store)
    return {Unit::kOfSpacingFile, false, spacing, voxel_volume(geometry.stored)};
  // A stack's reader gives one plane three axes, but OME states no depth for it.
  const bool is_ome_plane = geometry.has_ome_spacing && geometry.stored.shape[0] == 1;
  if (frame.dimensions == 2 || is_ome_plane)
    return {Unit::kMillimetre, true, spacing, spacing[1] * spacing[2]};
  return {Unit::kMillimetre, false, spacing, voxel_volume(geometry.stored)};
}

}  // namespace tileseg
