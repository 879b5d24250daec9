#include "argparse_flags.h"

#include <algorithm>
#include <span>

#include "tileseg/errors.h"

namespace tileseg::cli {
namespace {

// nnU-Net spells these long options with one dash. CLI11 cannot tell such names from the short
// options that they start with, so it is given them with two.
constexpr auto kSingleDashNames = std::to_array<std::string_view>(
    {"tr", "chk", "step_size", "device", "prev_stage_predictions", "npp", "nps", "num_parts",
     "part_id", "np", "pp_pkl_file", "plans_json", "dataset_json", "djfile", "pfile", "il"});

// nnU-Net's options with two dashes. A prefix that names one of them there does so here too, even
// if one of tileseg's own options starts the same way.
constexpr auto kDoubleDashNames = std::to_array<std::string_view>(
    {"help", "disable_tta", "verbose", "save_probabilities", "continue_prediction", "not_on_device",
     "disable_progress_bar", "chill", "save_npz"});

using Names = std::vector<std::string>;

Names among(Names names, std::span<const std::string_view> list) {
  std::erase_if(names,
                [&](const std::string& name) { return std::ranges::count(list, name) == 0; });
  return names;
}

/// Returns the long options that `typed` may stand for. It has no dashes and no value.
Names meanings_of(const CLI::App& command, const std::string& typed, bool has_two_dashes) {
  Names names;
  for (const CLI::Option* option : command.get_options()) {
    std::ranges::copy_if(option->get_lnames(), std::back_inserter(names),
                         [&](const std::string& name) { return name.starts_with(typed); });
  }
  if (!has_two_dashes) names = among(names, kSingleDashNames);
  if (std::ranges::count(names, typed) > 0) return {typed};
  const Names of_nnunet = among(names, kDoubleDashNames);
  return of_nnunet.empty() ? names : of_nnunet;
}

/// Appends the argument, which starts with a dash, as CLI11 needs it.
void append_flag(const CLI::App& command, const std::string& argument, Names& spelled) {
  const size_t dashes = argument.starts_with("--") ? 2 : 1;
  const size_t equals = std::min(argument.find('='), argument.size());
  const std::string typed = argument.substr(dashes, equals - dashes);
  if (dashes == 1 && typed.size() == 1 && command.get_option_no_throw("-" + typed) != nullptr) {
    spelled.push_back("-" + typed);
    if (equals < argument.size()) spelled.push_back(argument.substr(equals + 1));
    return;
  }
  const Names names = typed.empty() ? Names() : meanings_of(command, typed, dashes == 2);
  if (names.size() > 1) {
    std::string list;
    for (const std::string& name : names) list += (list.empty() ? "--" : " or --") + name;
    throw OptionError(argument.substr(0, equals) + " may mean " + with_single_dashes(list, ""));
  }
  spelled.push_back(names.empty() ? argument : "--" + names.front() + argument.substr(equals));
}

}  // namespace

std::vector<std::string> spell_out_flags(const CLI::App& app,
                                         const std::vector<std::string>& arguments) {
  const std::vector<const CLI::App*> named = app.get_subcommands([&](const CLI::App* command) {
    return !arguments.empty() && command->get_name() == arguments.front();
  });
  Names spelled;
  for (bool are_values = false; const std::string& argument : arguments) {
    are_values = are_values || argument == "--";
    if (are_values || !argument.starts_with('-')) {
      spelled.push_back(argument);
    } else {
      append_flag(named.empty() ? app : *named.front(), argument, spelled);
    }
  }
  return spelled;
}

std::string with_single_dashes(std::string text, const std::string& filler) {
  for (size_t at = text.find("--"); at != std::string::npos; at = text.find("--", at + 2)) {
    const size_t end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + 2);
    if (std::ranges::count(kSingleDashNames, text.substr(at + 2, end - at - 2)) > 0)
      text.replace(at, 1, filler);
  }
  return text;
}

}  // namespace tileseg::cli
