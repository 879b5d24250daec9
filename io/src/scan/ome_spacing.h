// OME's formats state lengths with a unit, while a model's plans hold bare numbers.
#pragma once

#include "scan/scan_view.h"

namespace tileseg {

/// Gives the view of an OME image its spacing in the unit of the model's plans. Other views stay as
/// they are. `spacing_file` is the absent file that would settle a doubt, and `as_nnunet` stands
/// for `reorient=none`. Throws InputError, which names no image, if the right spacing cannot be
/// told. Returns a warning if the unit is an unusual one, or else an empty text.
std::string adopt_ome_spacing(View& view, const ModelFolder& model,
                              const std::filesystem::path& spacing_file, bool as_nnunet);

}  // namespace tileseg
