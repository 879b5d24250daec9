// A case's mask, with the names and colours of its labels where the format holds them.
#pragma once

#include "scan/scan_geometry.h"
#include "tileseg/dataset.h"

namespace tileseg {

/// Whether the name ends in `.seg.nrrd`, in any letter case.
bool is_slicer_segmentation(const std::filesystem::path& file);

/// Does as stage_labels does. A `.seg.nrrd` file also gets each label's name and colour for 3D
/// Slicer. Throws OutputError, which names the file.
void stage_mask(StagedFiles& files, const std::filesystem::path& file, const LabelMap& labels,
                const ScanGeometry& geometry, const Dataset& dataset);

/// Returns the file's name without its image ending, which may be .seg.nrrd.
std::string mask_stem(const std::filesystem::path& mask);

}  // namespace tileseg
