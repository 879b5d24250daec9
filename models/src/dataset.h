// dataset.json: the channels, and what the labels mean.
#pragma once

#include <string>
#include <vector>

#include "json_field.h"

namespace tileseg {

struct Dataset {
  std::vector<std::string> channel_names;
  std::vector<std::string> label_names;  ///< Without the ignore label.
  /// Every label value above 0, ascending, without the ignore label.
  std::vector<uint16_t> foreground_labels;
  /// What each region paints, in the order of the file; empty for plain classes.
  std::vector<uint16_t> region_labels;
  std::string file_ending;

  /// How many logits the network must give.
  int64_t output_channels() const {
    return region_labels.empty() ? std::ssize(foreground_labels) + 1 : std::ssize(region_labels);
  }
};

Dataset parse_dataset(const Field& root);

}  // namespace tileseg
