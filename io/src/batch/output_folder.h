// The folder of results, and the files in it that nnU-Net's ensembling and postprocessing look for.
#pragma once

#include "cases.h"

namespace tileseg {

/// Throws OptionError if the folder has a dataset.json or plans.json that is not the model's,
/// unless an earlier prediction put it there and this one does not continue it.
void check_output_folder(const ModelFolder& model, const BatchOptions& options);

/// Makes the folders, shows that they can be written, and writes those files. Throws OutputError.
void set_up_output_folder(const ModelFolder& model, const BatchOptions& options,
                          const std::vector<Case>& cases, const std::vector<ExtraOutput>& extras);

}  // namespace tileseg
