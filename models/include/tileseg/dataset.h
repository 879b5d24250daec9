// nnU-Net's dataset.json: the channels, and what the labels mean.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tileseg/model_folder.h"

namespace tileseg {
#pragma GCC visibility push(default)

/// A class, which has one label value, or a region, which is a union of some.
struct Structure {
  std::string name;
  std::vector<uint16_t> values;
  bool listed = false;  ///< The values were written as a list, even if there is only one.
};

struct Dataset {
  std::vector<std::string> channel_names;
  std::vector<std::string> label_names;  ///< Without the ignore label.
  /// Every label value above 0, ascending, without the ignore label.
  std::vector<uint16_t> foreground_labels;
  /// The foreground's classes in order of their values, or its regions in the order of the file.
  std::vector<Structure> structures;
  /// What each region paints, in the order of the file; empty for plain classes.
  std::vector<uint16_t> region_labels;
  std::optional<uint16_t> ignore_label;
  std::string file_ending;

  /// How many logits the network must give.
  int64_t output_channels() const {
    return region_labels.empty() ? std::ssize(foreground_labels) + 1 : std::ssize(region_labels);
  }

  /// The output channel of a class (also "background") or a region. Throws OptionError, which
  /// lists the names.
  int64_t output_channel(const std::string& name) const;

  /// `structures` with the values that a prediction holds. They differ only for classes that are
  /// not numbered consecutively: nnU-Net writes each one's position.
  std::vector<Structure> predicted_structures() const;

  /// What to call the voxels of a prediction that have this value. Those of a region that also
  /// has other values are "name (rest)", and those of no structure "label 7".
  std::string name_of_value(uint16_t value) const;
};

// These throw ModelError, naming the file and the field.

/// `file` is for messages.
Dataset parse_dataset_json(const std::string& text, const std::string& file = "dataset.json");

struct DatasetFile {
  Dataset dataset;
  std::string text;
};

DatasetFile read_dataset_json(const std::filesystem::path& file);

/// The reader that a plans.json names. A label manager that is not built in is refused.
ImageReader read_plans_reader(const std::filesystem::path& file);

/// The text of a plans.json.
std::string read_plans_json(const std::filesystem::path& file);

/// The dataset that the text of a plans.json names, such as "Dataset004_Hippocampus"; may be empty.
std::string parse_dataset_name(const std::string& plans_json,
                               const std::string& file = "plans.json");

#pragma GCC visibility pop
}  // namespace tileseg
