#include "scan/input_names.h"

#include "files/paths.h"
#include "formats/dicom/series_choice.h"
#include "formats/formats.h"

namespace tileseg {

namespace fs = std::filesystem;

std::string channel_suffix(size_t channel) {
  const std::string digits = std::to_string(channel);
  return "_" + std::string(4 - std::min<size_t>(4, digits.size()), '0') + digits;
}

std::optional<int> channel_number(const std::string& stem) {
  const size_t underscore = stem.find_last_not_of("0123456789");
  if (stem.size() <= kChannelSuffixLength || underscore != stem.size() - kChannelSuffixLength ||
      stem[underscore] != '_') {
    return std::nullopt;
  }
  return std::stoi(stem.substr(underscore + 1));
}

std::string stem_of(const fs::path& input) {
  if (is_folder(input)) {
    const fs::path whole = fs::absolute(input).lexically_normal();
    return (whole.has_filename() ? whole : whole.parent_path()).filename();
  }
  if (is_store(input)) {
    const fs::path whole = (fs::absolute(input) / "").lexically_normal().parent_path();
    const fs::path store = store_around(whole);
    std::string stem = parse_image_name(store).value_or(ImageName{store.filename()}).stem;
    for (const fs::path& part : whole == store ? fs::path() : whole.lexically_relative(store))
      stem += "_" + part.string();
    return stem;
  }
  if (const auto name = parse_image_name(input)) return name->stem;
  return has_dicom_ending(input) || is_zip(input) ? input.stem() : input.filename();
}

std::string case_name(const fs::path& input) {
  if (is_dicom_archive(input) || is_series_path(input)) {
    try {
      return study_name(series_of(input));
    } catch (const InputError&) {
      return unreadable_name(input);  // Reading the case says what is wrong with it.
    }
  }
  const std::string stem = stem_of(input);
  return stem.substr(0, stem.size() - (channel_number(stem) == 0 ? kChannelSuffixLength : 0));
}

std::string without_paths(const std::string& message, const std::vector<fs::path>& inputs) {
  for (size_t channel = 0; channel < inputs.size(); ++channel) {
    const std::string prefix = inputs[channel].string() + ": ";
    if (!message.starts_with(prefix)) continue;
    std::string text = message.substr(prefix.size());
    // A series' warnings name its files too, after "passed over 2 images: " or before a colon.
    if (text.starts_with("passed over ")) {
      text = text.substr(0, text.find(':'));
    } else if (!parse_image_name(inputs[channel]) && text.find(": ") != std::string::npos) {
      text = text.substr(text.rfind(": ") + 2);
    }
    return (inputs.size() > 1 ? "channel " + std::to_string(channel) + ": " : "") + text;
  }
  return message;
}

}  // namespace tileseg
