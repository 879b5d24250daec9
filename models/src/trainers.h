// The trainers that ship with nnU-Net.
#pragma once

#include <string_view>

namespace tileseg {

/// Whether this trainer of nnU-Net 2.8.1 is known to predict as its plans and weights describe.
bool is_stock_trainer(std::string_view name);

}  // namespace tileseg
