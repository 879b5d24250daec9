// A PNG picture of a mask over the scan's first channel, in three planes and with a legend.
#pragma once

#include "outputs/output.h"

namespace tileseg {

inline OutputFile preview_file() { return {"preview", ".png"}; }

std::unique_ptr<const Output> preview_output();

/// The labels are as a prediction holds them, and `name` heads the picture. A scan without channels
/// is black. Throws OutputError, which names the file.
void stage_preview(StagedFiles& files, const std::filesystem::path& file, const Scan& scan,
                   const LabelMap& labels, const Dataset& dataset, const std::string& name);

}  // namespace tileseg
