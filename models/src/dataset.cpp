#include "dataset.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "model_files.h"
#include "plans.h"
#include "text.h"

namespace tileseg {
namespace {

uint16_t label_value(const Field& field) {
  return static_cast<uint16_t>(field.integer(0, std::numeric_limits<int16_t>::max()));
}

std::vector<std::string> channel_names(const Field& channels) {
  std::vector<std::string> names;
  if (channels.is_list()) {
    for (const Field& name : channels.items()) names.push_back(name.text());
  } else {
    // The keys are the channels' numbers, and a file with sorted keys has "10" before "2".
    std::vector<std::string> keys = channels.keys();
    std::ranges::sort(keys, {}, [](const std::string& key) { return std::pair(key.size(), key); });
    for (const std::string& key : keys) names.push_back(channels[key].text());
  }
  if (names.empty()) channels.fail("there is no channel");
  return names;
}

Structure parse_structure(const std::string& name, const Field& entry) {
  Structure structure{.name = name, .listed = entry.is_list()};
  for (const Field& member : entry.is_list() ? entry.items() : std::vector{entry}) {
    structure.values.push_back(label_value(member));
  }
  return structure;
}

/// One class for each value, under the first name that it has.
std::vector<Structure> as_classes(const std::vector<Structure>& entries) {
  std::map<uint16_t, std::string> names;
  for (const Structure& entry : entries) names.try_emplace(entry.values.front(), entry.name);
  std::vector<Structure> classes;
  classes.reserve(names.size());
  for (const auto& [value, name] : names) classes.push_back({name, {value}});
  return classes;
}

}  // namespace

Dataset parse_dataset(const Field& root) {
  Dataset dataset;
  dataset.channel_names = channel_names(root[root.find("modality") ? "modality" : "channel_names"]);

  const Field labels = root["labels"];
  labels["background"].integer(0, 0);
  std::set<uint16_t> foreground;
  bool has_regions = false;
  for (const std::string& name : labels.keys()) {
    if (name == "ignore") continue;
    dataset.label_names.push_back(name);
    const Structure entry = parse_structure(name, labels[name]);
    has_regions = has_regions || entry.values.size() > 1;
    foreground.insert(entry.values.begin(), entry.values.end());
    if (std::ranges::any_of(entry.values, std::identity())) dataset.structures.push_back(entry);
  }
  foreground.erase(0);
  dataset.foreground_labels.assign(foreground.begin(), foreground.end());
  if (foreground.empty()) labels.fail("there is no label but the background");
  if (const auto ignore = labels.find("ignore")) {
    dataset.ignore_label = label_value(*ignore);
    if (dataset.ignore_label != dataset.foreground_labels.back() + 1) {
      ignore->fail("the ignore label must be one above the highest other label");
    }
  }
  if (has_regions) {
    for (const Field& label : root["regions_class_order"].items(dataset.structures.size())) {
      dataset.region_labels.push_back(label_value(label));
    }
  } else {
    dataset.structures = as_classes(dataset.structures);
  }

  dataset.file_ending = root["file_ending"].text();
  if (dataset.file_ending.empty() || dataset.file_ending.find('/') != std::string::npos) {
    root["file_ending"].fail("expected an ending such as .nii.gz");
  }
  return dataset;
}

int64_t Dataset::output_channel(const std::string& name) const {
  std::vector<std::string> names;
  if (region_labels.empty()) names.emplace_back("background");
  for (const Structure& structure : structures) names.push_back(structure.name);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw OptionError("the model has no output '" + name + "', only " + join(names));
  }
  return found - names.begin();
}

std::string Structure::label_text() const {
  std::string text;
  for (const uint16_t value : values) text += (text.empty() ? "" : "+") + std::to_string(value);
  return text;
}

Structure Structure::foreground() const {
  std::set<uint16_t> distinct(values.begin(), values.end());
  distinct.erase(0);
  return {name, {distinct.begin(), distinct.end()}, listed};
}

std::vector<Structure> Dataset::predicted_structures() const {
  std::vector<Structure> predicted = structures;
  for (size_t i = 0; region_labels.empty() && i < predicted.size(); ++i) {
    predicted[i].values = {static_cast<uint16_t>(i + 1)};
  }
  return predicted;
}

std::string Dataset::name_of_value(uint16_t value) const {
  if (value == 0) return "background";
  if (region_labels.empty() && value <= structures.size()) return structures[value - 1].name;
  std::string name = "label " + std::to_string(value);
  for (size_t i = 0; i < region_labels.size(); ++i) {
    if (structures[i].values == std::vector{value}) return structures[i].name;
    if (region_labels[i] == value) name = structures[i].name + " (rest)";
  }
  return name;
}

Dataset parse_dataset_json(const std::string& text, const std::string& file) {
  return parse_dataset(Field::parse(text, file));
}

DatasetFile read_dataset_json(const std::filesystem::path& file) {
  const std::string text = ModelFiles(file).read_json(file);
  return {parse_dataset_json(text, file), text};
}

Dataset dataset_of(const ModelFolder& model) {
  const bool is_current = model.parsed_dataset && model.parsed_dataset->text == model.dataset_json;
  return is_current ? model.parsed_dataset->dataset : parse_dataset_json(model.dataset_json);
}

ImageReader read_plans_reader(const std::filesystem::path& file) {
  const Field plans = Field::parse(read_plans_json(file), file);
  if (const auto manager = plans.find("label_manager");
      manager && manager->class_name() != "LabelManager") {
    manager->fail("'" + manager->text() + "' is not built in");
  }
  return parse_image_reader(plans);
}

std::string read_plans_json(const std::filesystem::path& file) {
  return ModelFiles(file).read_json(file);
}

std::string parse_dataset_name(const std::string& plans_json, const std::string& file) {
  const auto name = Field::parse(plans_json, file).find("dataset_name");
  return name ? name->text() : "";
}

}  // namespace tileseg
