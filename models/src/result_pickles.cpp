#include "tileseg/result_pickles.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pickle_file.h"

namespace tileseg {
namespace {

using Kind = PickleValue::Kind;

constexpr std::string_view kKeepLargest =
    "nnunetv2.postprocessing.remove_connected_components."
    "remove_all_but_largest_component_from_segmentation";
// Steps times their labels, which the pickle's memo could repeat without bound.
constexpr size_t kMostLabels = 1'000'000;

std::vector<uint16_t> labels_in(const PickleValue& value, const std::string& name) {
  std::vector<uint16_t> labels;
  for (const double number : numbers_in(value, name)) {
    if (number != std::floor(number) || number < 0 ||
        number > std::numeric_limits<uint16_t>::max()) {
      throw ModelError(name + " must hold whole numbers from 0 to 65535");
    }
    labels.push_back(static_cast<uint16_t>(number));
  }
  return labels;
}

KeepLargestStep parse_step(const PickleValue& function, const PickleValue& arguments) {
  if (function.kind != Kind::kGlobal || function.text != kKeepLargest) {
    throw ModelError("the function '" + std::string(function.text) + "' is not built in; only " +
                     std::string(kKeepLargest) + " is");
  }
  const PickleValue* labels = arguments.find("labels_or_regions");
  if (labels == nullptr) throw ModelError("a step has no labels_or_regions");
  for (size_t i = 0; i < arguments.items.size(); i += 2) {
    const std::string key(arguments.items[i]->text);
    if (key != "labels_or_regions" && key != "background_label") {
      throw ModelError("the argument '" + key + "' is not built in");
    }
  }
  KeepLargestStep step{labels_in(*labels, "labels_or_regions")};
  if (const PickleValue* background = arguments.find("background_label")) {
    const std::vector<uint16_t> values = labels_in(*background, "background_label");
    if (values.size() != 1) throw ModelError("background_label must be one number");
    step.background = values.front();
  }
  return step;
}

/// `count` is 0 if any will do.
std::vector<double> finite_numbers(const PickleValue& dict, const std::string& key, size_t count) {
  const PickleValue* value = dict.find(key);
  if (value == nullptr) throw ModelError("'" + key + "' is missing");
  const std::vector<double> numbers = numbers_in(*value, key);
  if (count != 0 && numbers.size() != count) {
    throw ModelError(key + " must have " + std::to_string(count) + " numbers");
  }
  if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) {
    throw ModelError(key + " must be finite");
  }
  return numbers;
}

std::vector<KeepLargestStep> parse_steps(const Pickle& pickle) {
  const auto& lists = pickle.root().items;
  if (pickle.root().kind != Kind::kSequence || lists.size() != 2 ||
      lists[0]->kind != Kind::kSequence || lists[1]->kind != Kind::kSequence ||
      lists[0]->items.size() != lists[1]->items.size()) {
    throw ModelError("it is no postprocessing.pkl, a list of functions and one of their arguments");
  }
  std::vector<KeepLargestStep> steps;
  size_t labels = 0;
  for (size_t i = 0; i < lists[0]->items.size(); ++i) {
    steps.push_back(parse_step(*lists[0]->items[i], *lists[1]->items[i]));
    labels += 1 + steps.back().labels.size();
    if (labels > kMostLabels) throw ModelError("it has more than a million steps and labels");
  }
  return steps;
}

}  // namespace

std::vector<KeepLargestStep> read_postprocessing_steps(const std::filesystem::path& file) {
  std::string bytes = read_pickle_bytes(file);
  try {
    return parse_steps(Pickle(std::move(bytes)));
  } catch (const ModelError& error) {
    throw ModelError(file.string() + ": " + error.what());
  }
}

CaseProperties parse_case_properties(std::string pickle_bytes) try {
  CaseProperties properties{.pickle = std::move(pickle_bytes)};
  const Pickle pickle(properties.pickle);
  properties.spacing = finite_numbers(pickle.root(), "spacing", 3);
  const PickleValue* reader = pickle.root().find("sitk_stuff");
  if (reader != nullptr) {
    properties.sitk_spacing = finite_numbers(*reader, "spacing", 0);
    const size_t axes = properties.sitk_spacing.size();
    if (axes < 2 || axes > 4 || std::ranges::min(properties.sitk_spacing) <= 0) {
      throw ModelError("the spacing in sitk_stuff must have 2 to 4 positive numbers");
    }
    properties.sitk_origin = finite_numbers(*reader, "origin", axes);
    properties.sitk_direction = finite_numbers(*reader, "direction", axes * axes);
  } else if (reader = pickle.root().find("nibabel_stuff"); reader != nullptr) {
    properties.original_affine = finite_numbers(*reader, "original_affine", 16);
    if (reader->find("reoriented_affine") != nullptr) {
      properties.reoriented_affine = finite_numbers(*reader, "reoriented_affine", 16);
    }
  }
  if (const PickleValue* code =
          reader == nullptr ? nullptr : reader->find("original_orientation")) {
    properties.original_orientation = code->text;
  }
  return properties;
} catch (const ModelError& error) {
  throw InputError(error.what());
}

CaseProperties read_case_properties(const std::filesystem::path& file) try {
  return parse_case_properties(read_pickle_bytes(file));
} catch (const ModelError& unreadable) {
  throw InputError(unreadable.what());
} catch (const InputError& error) {
  throw InputError(file.string() + ": " + error.what());
}

}  // namespace tileseg
