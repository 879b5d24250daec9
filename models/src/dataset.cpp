#include "dataset.h"

#include <algorithm>
#include <limits>
#include <set>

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
    for (const std::string& key : channels.keys()) names.push_back(channels[key].text());
  }
  if (names.empty()) channels.fail("there is no channel");
  return names;
}

}  // namespace

Dataset parse_dataset(const Field& root) {
  Dataset dataset;
  dataset.channel_names = channel_names(root[root.find("modality") ? "modality" : "channel_names"]);

  const Field labels = root["labels"];
  labels["background"].integer(0, 0);
  std::set<uint16_t> foreground;
  bool has_regions = false;
  size_t regions = 0;
  for (const std::string& name : labels.keys()) {
    if (name == "ignore") continue;
    dataset.label_names.push_back(name);
    const Field entry = labels[name];
    const std::vector<Field> members = entry.is_list() ? entry.items() : std::vector{entry};
    has_regions = has_regions || members.size() > 1;
    std::set<uint16_t> values;
    for (const Field& member : members) values.insert(label_value(member));
    values.erase(0);
    if (!values.empty()) ++regions;
    foreground.merge(values);
  }
  dataset.foreground_labels.assign(foreground.begin(), foreground.end());
  if (foreground.empty()) labels.fail("there is no label but the background");
  if (const auto ignore = labels.find("ignore");
      ignore && label_value(*ignore) != dataset.foreground_labels.back() + 1) {
    ignore->fail("the ignore label must be one above the highest other label");
  }
  if (has_regions) {
    for (const Field& label : root["regions_class_order"].items(regions)) {
      dataset.region_labels.push_back(label_value(label));
    }
  }

  dataset.file_ending = root["file_ending"].text();
  if (dataset.file_ending.empty() || dataset.file_ending.find('/') != std::string::npos) {
    root["file_ending"].fail("expected an ending such as .nii.gz");
  }
  return dataset;
}

}  // namespace tileseg
