#include "messages.h"

#include <algorithm>
#include <iostream>
#include <map>

#include "tileseg/option_table.h"

namespace tileseg::cli {
namespace {

using Flags = std::map<std::string_view, std::string_view>;

Flags flags_by_name() {
  // These options belong to other structs than the tables describe.
  Flags flags{{"input", "-i"},
              {"previous_model", "--previous_model"},
              {"allow_missing", "--chill"},
              {"ignore_geometry", "--ignore_geometry"},
              {"tolerance", "--tolerance"},
              {"dataset_json", "-dataset_json"}};
  for (const std::string_view flag :
       {"--body_seg", "--fast", "--fastest", "--higher_order_resampling", "--ml", "--model_size",
        "--no_derived_masks", "--robust_crop", "--roi_subset_robust", "--output_type",
        "--remove_small_blobs", "--resampling_order", "--roi_subset", "--save_lowres",
        "--statistics_extra", "--stats_aggregation", "--v1_order"})
    flags.emplace(flag.substr(2), flag);
  const auto add = [&flags](const auto& table) {
    for (const auto& option : table) {
      if (!option.flag.empty()) flags.emplace(option.name, option.flag);
    }
  };
  add(batch_option_table());
  add(load_option_table());
  add(predictor_option_table());
  return flags;
}

}  // namespace

std::string with_flags(std::string message) {
  static const Flags flags = flags_by_name();
  for (size_t start = message.find('`'); start != std::string::npos;
       start = message.find('`', start + 1)) {
    const size_t end = message.find('`', start + 1);
    if (end == std::string::npos) break;
    const std::string quoted = message.substr(start + 1, end - start - 1);
    const size_t equals = std::min(quoted.find('='), quoted.size());
    const auto flag = flags.find(std::string_view(quoted).substr(0, equals));
    if (flag == flags.end()) continue;
    const std::string value = equals < quoted.size() ? " " + quoted.substr(equals + 1) : "";
    message.replace(start, end + 1 - start, std::string(flag->second) + value);
  }
  return message;
}

void print_warning(const std::string& message) {
  std::cerr << "warning: " << with_flags(message) << '\n';
}

void print_error(const std::string& message) {
  std::cerr << "error: " << with_flags(message) << '\n';
}

}  // namespace tileseg::cli
