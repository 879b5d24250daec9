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
  bool listed = false;  ///< Whether dataset.json gives the values as a list, even a list of one.

  /// Returns the values as text, such as "3" or "1+2+3".
  std::string label_text() const;
  /// Returns the structure with each of its values above 0 once, in ascending order.
  Structure foreground() const;
};

struct Dataset {
  std::vector<std::string> channel_names;
  std::vector<std::string> label_names;  ///< The name of every label but the ignore label.
  /// Every label value above 0, ascending, without the ignore label.
  std::vector<uint16_t> foreground_labels;
  /// The foreground's classes in order of their values, or its regions in the order of the file.
  std::vector<Structure> structures;
  /// The label that each region paints, in the order of the file. Empty for plain classes.
  std::vector<uint16_t> region_labels;
  std::optional<uint16_t> ignore_label;
  std::string file_ending;

  /// How many logits the network must give.
  int64_t output_channels() const {
    return region_labels.empty() ? std::ssize(foreground_labels) + 1 : std::ssize(region_labels);
  }

  /// Returns the output channel of a class (also "background") or a region. Throws OptionError,
  /// which lists the names.
  int64_t output_channel(const std::string& name) const;

  /// Returns `structures` with the values that a prediction holds. Those differ only for classes
  /// that are not numbered consecutively, where nnU-Net writes each class's position.
  std::vector<Structure> predicted_structures() const;

  /// Returns the name for a prediction's voxels of this value. In a region that also has other
  /// values they are "name (rest)". Voxels of no structure are named like "label 7".
  std::string name_of_value(uint16_t value) const;
};

// The functions below throw ModelError, which names the file and the field. Their paths may lead
// through a zip as through a folder.

/// Parses the text of a dataset.json. `file` is the name that messages give it.
Dataset parse_dataset_json(const std::string& text, const std::string& file = "dataset.json");

/// A dataset.json, both as text and parsed.
struct DatasetFile {
  Dataset dataset;
  std::string text;
};

DatasetFile read_dataset_json(const std::filesystem::path& file);

/// Returns what the model's `dataset_json` says. That is parsed again only if it has been changed
/// since the model was loaded.
Dataset dataset_of(const ModelFolder& model);

/// Returns the reader that a plans.json names. A label manager that is not built in is refused.
ImageReader read_plans_reader(const std::filesystem::path& file);

/// Returns the text of a plans.json.
std::string read_plans_json(const std::filesystem::path& file);

/// Returns the dataset that the text of a plans.json names, such as "Dataset004_Hippocampus". The
/// name is empty if the plans have none.
std::string parse_dataset_name(const std::string& plans_json,
                               const std::string& file = "plans.json");

#pragma GCC visibility pop
}  // namespace tileseg
