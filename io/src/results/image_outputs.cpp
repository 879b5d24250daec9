#include "results/case_outputs.h"

namespace tileseg {

void stage_mask(StagedFiles& files, const std::filesystem::path& file, const LabelMap& labels,
                const ScanGeometry& geometry, const Dataset&) {
  stage_labels(files, file, labels, geometry);
}

}  // namespace tileseg
