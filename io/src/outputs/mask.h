// A case's mask, with the names and colours of its labels where the format holds them.
#pragma once

#include "formats/boxed_samples.h"
#include "scan/scan_geometry.h"
#include "tileseg/dataset.h"

namespace tileseg {

/// Whether the name ends in `.seg.nrrd`, in any letter case.
bool is_slicer_segmentation(const std::filesystem::path& file);

/// Does as stage_labels does. A `.seg.nrrd` file for 3D Slicer and an OME-Zarr store also get each
/// label's name and colour. Throws OutputError, which names the file.
void stage_mask(StagedFiles& files, const std::filesystem::path& file, const LabelMap& labels,
                const ScanGeometry& geometry, const Dataset& dataset);

/// Does the same for labels that the dataset's model has predicted, and that `read` gives box by
/// box. The file must be one that is_written_by_boxes().
void stage_mask_by_boxes(StagedFiles& files, const std::filesystem::path& file,
                         const ChannelReader& read, const ScanGeometry& geometry,
                         const Dataset& dataset);

/// Returns the labels that `read` gives box by box, as a whole.
LabelMap gather_labels(const ChannelReader& read, const Shape& shape);

/// Returns the file's name without its image ending, which may be .seg.nrrd.
std::string mask_stem(const std::filesystem::path& mask);

}  // namespace tileseg
