// ImageJ, OME and tifffile store channels, time points and further series as pages too, and say
// so only in the description. Such pages must not pass for slices.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/formats.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

/// The number after `key`; 1 if there is none.
double number_after(const std::string& text, const std::string& key) {
  const size_t start = text.find(key);
  return start == std::string::npos
             ? 1
             : std::max(1.0, std::strtod(&text[start + key.size()], nullptr));
}

/// The sizes of the axes that the pages run through, if the description gives them.
std::optional<std::vector<double>> page_axes(const std::string& text, int64_t samples) {
  if (text.starts_with("ImageJ=")) {
    std::vector sizes{number_after(text, "\nchannels="), number_after(text, "\nslices="),
                      number_after(text, "\nframes=")};
    if (std::ranges::max(sizes) == 1) sizes = {number_after(text, "\nimages=")};
    return text.find("\nimages=") == std::string::npos ? std::nullopt : std::optional(sizes);
  }
  if (text.find("<OME") != std::string::npos) {
    return std::vector{
        std::max(1.0, number_after(text, " SizeC=\"") / static_cast<double>(samples)),
        number_after(text, " SizeZ=\""), number_after(text, " SizeT=\"")};
  }
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.contains("shape") || !json["shape"].is_array()) return std::nullopt;
  std::vector<double> sizes;
  for (const auto& size : json["shape"]) sizes.push_back(size.is_number() ? size.get<double>() : 1);
  while (!sizes.empty() && sizes.back() == 1) sizes.pop_back();
  sizes.resize(std::max<int64_t>(0, std::ssize(sizes) - (samples > 1 ? 3 : 2)));
  return sizes;
}

}  // namespace

void require_plain_tiff_stack(const std::string& description, int64_t samples, int64_t pages) {
  const auto axes = page_axes(description, samples);
  if (!axes) return;
  if (std::ranges::count_if(*axes, [](double size) { return size > 1; }) > 1) {
    throw InputError(
        "its pages run through several axes; save each channel and time point to its own file");
  }
  const double announced = axes->empty() ? 1 : std::ranges::max(*axes);
  if (announced != static_cast<double>(pages)) {
    throw InputError("its description announces " + std::to_string(std::llround(announced)) +
                     " planes, but it has " + std::to_string(pages) +
                     " pages; save one series, with a page for each plane");
  }
}

}  // namespace tileseg
