// dataset.json, for callers that have parsed its text.
#pragma once

#include "json_field.h"
#include "tileseg/dataset.h"

namespace tileseg {

Dataset parse_dataset(const Field& root);

}  // namespace tileseg
