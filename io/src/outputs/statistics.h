// A CSV table of each class's or region's voxels, volume and mean in each channel, and of
// whether the scan's edge cuts it.
#pragma once

#include "outputs/output.h"

namespace tileseg {

inline OutputFile statistics_file() { return {"statistics", ".csv"}; }

std::unique_ptr<const Output> statistics_output();

/// The labels are as a prediction holds them. The scan may have no channels. Throws OutputError,
/// which names the file.
void stage_statistics(StagedFiles& files, const std::filesystem::path& file, const Scan& scan,
                      const LabelMap& labels, const Dataset& dataset);

}  // namespace tileseg
