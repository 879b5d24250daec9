#include "cases.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "formats/formats.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSuffixLength = 5;  // "_0000"

std::optional<int> channel_number(const std::string& stem) {
  const size_t underscore = stem.find_last_not_of("0123456789");
  if (stem.size() <= kSuffixLength || underscore != stem.size() - kSuffixLength ||
      stem[underscore] != '_') {
    return std::nullopt;
  }
  return std::stoi(stem.substr(underscore + 1));
}

std::string channel_suffix(size_t channel) {
  const std::string digits = std::to_string(channel);
  return "_" + std::string(4 - std::min<size_t>(4, digits.size()), '0') + digits;
}

struct ImageFile {
  fs::path path;
  ImageName name;
};

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

bool is_folder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

/// The folder's images, sorted: pictures for a model of pictures, else the other formats. Of two
/// numbered files that differ only in their ending, the model's ending counts, as in nnU-Net.
/// Without a number, one may be the other's mask, so both stay and the case fails.
std::vector<ImageFile> list_images(const fs::path& folder, const ImageName& model_format) {
  std::vector<ImageFile> images;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const auto name = parse_image_name(entry.path());
    if (name && !entry.path().filename().string().starts_with('.') && !is_folder(entry.path()) &&
        is_picture(name->format) == is_picture(model_format.format)) {
      images.push_back({entry.path(), *name});
    }
  }
  if (error) throw InputError(folder.string() + ": " + error.message());
  std::ranges::sort(images, {}, &ImageFile::path);
  std::set<std::string> preferred;
  for (const ImageFile& image : images) {
    if (image.name.ending == model_format.ending && channel_number(image.name.stem))
      preferred.insert(image.name.stem);
  }
  std::erase_if(images, [&](const ImageFile& image) {
    return image.name.ending != model_format.ending && preferred.contains(image.name.stem);
  });
  return images;
}

/// Puts a case's files, keyed by channel number (-1 for none), in order.
void order_channels(Case& found, const std::multimap<int, fs::path>& files, size_t channels) {
  for (const auto& entry : files) found.inputs.push_back(entry.second);
  const std::string first = found.inputs.front();
  if (files.size() > 1 && files.contains(-1)) {
    found.problem = first + " and " + found.inputs[1].filename().string() +
                    " would write one result; remove or rename one";
    return;
  }
  for (size_t channel = 0; channel < files.size() && !files.contains(-1); ++channel) {
    const size_t count = files.count(static_cast<int>(channel));
    if (count == 1) continue;
    found.problem = first + ": the case has " + (count == 0 ? "no" : "more than one") + " file " +
                    found.name + channel_suffix(channel);
    return;
  }
  if (files.size() > channels) {
    found.problem = first + ": the model takes " + std::to_string(channels) +
                    " channels, but there is also " + found.inputs[channels].filename().string() +
                    "; if that is a case of its own, rename it";
  }
}

std::vector<Case> group_into_cases(const std::vector<ImageFile>& images, size_t channels) {
  std::set<std::string> stems;
  for (const ImageFile& image : images) stems.insert(image.name.stem);
  std::map<std::string, std::multimap<int, fs::path>> groups;
  for (const auto& [path, name] : images) {
    const std::optional<int> number = channel_number(name.stem);
    const std::string base = number ? name.stem.substr(0, name.stem.size() - kSuffixLength) : "";
    // In visit_2023, the digits are part of the name.
    if (number && (std::cmp_less(*number, channels) || stems.contains(base + channel_suffix(0)))) {
      groups[base].emplace(*number, path);
    } else {
      groups[name.stem].emplace(-1, path);
    }
  }
  std::vector<Case> cases;
  for (const auto& [name, files] : groups) {
    order_channels(cases.emplace_back(Case{.name = name}), files, channels);
  }
  return cases;
}

/// For a run that continues in its own input folder: `a.nii.gz` beside `a_0000` is a result.
void drop_results(std::vector<ImageFile>& images, const ImageName& model_format) {
  std::set<std::string> stems;
  for (const ImageFile& image : images) stems.insert(image.name.stem);
  std::erase_if(images, [&](const ImageFile& image) {
    return image.name.ending == model_format.ending &&
           stems.contains(image.name.stem + channel_suffix(0));
  });
}

/// One scan's output with an ending like `.nii.zg` is more likely a slip than a new folder.
void refuse_mistyped_ending(const BatchOptions& options) {
  const std::string ending = options.output.extension();
  if (ending.size() > 1 && std::isalpha(static_cast<unsigned char>(ending[1])) != 0 &&
      !is_folder(options.input) && !is_folder(options.output) && !writes_single_file(options)) {
    throw OptionError(options.output.string() + ": its ending is none of " + known_endings() +
                      "; for a folder, end the name with /");
  }
}

std::vector<Case> find_inputs(const ModelFolder& model, const BatchOptions& options) {
  const fs::path& input = options.input;
  std::error_code unreadable;
  const auto model_format = parse_image_name(model.file_ending);
  if (!model_format) {
    throw OptionError("the model's file ending '" + model.file_ending + "' is none of " +
                      known_endings());
  }
  if (is_folder(input)) {
    std::vector<ImageFile> images = list_images(input, *model_format);
    if (options.continue_prediction && fs::equivalent(input, options.output, unreadable))
      drop_results(images, *model_format);
    std::vector<Case> cases = group_into_cases(images, model.model.pipeline().channels.size());
    if (cases.empty()) {
      throw InputError(input.string() + ": there are no images in it, such as case_0000" +
                       model.file_ending);
    }
    return cases;
  }
  if (!fs::exists(input, unreadable))
    throw InputError(input.string() + ": there is no such file or folder");
  const auto name = parse_image_name(input);
  if (!name) throw InputError(input.string() + ": its ending is none of " + known_endings());
  const size_t suffix = channel_number(name->stem) == 0 ? kSuffixLength : 0;
  return {{.name = name->stem.substr(0, name->stem.size() - suffix), .inputs = {input}}};
}

void check_previous_stage(const ModelFolder& model, const BatchOptions& options, size_t cases) {
  const fs::path& given = options.previous_stage;
  if (model.previous_stage.empty() != given.empty()) {
    throw OptionError(given.empty()
                          ? "the model is a cascade: predict with its '" + model.previous_stage +
                                "' stage first, and pass the results as -prev_stage_predictions"
                          : "the model is no cascade, so it takes no -prev_stage_predictions");
  }
  std::error_code unreadable;
  if (!given.empty() && !is_folder(given) && (cases > 1 || !fs::exists(given, unreadable))) {
    throw OptionError(given.string() +
                      ": there is no such folder of results from the previous stage");
  }
}

/// Fails the cases whose result would replace a file that the batch reads.
void protect_inputs(std::vector<Case>& cases) {
  const auto resolved = [](const fs::path& path) {
    std::error_code unreadable;
    const fs::path real = fs::weakly_canonical(fs::absolute(path), unreadable);
    return unreadable ? path : real;
  };
  std::set<fs::path> inputs;
  for (const Case& each : cases) {
    for (const fs::path& input : each.inputs) inputs.insert(resolved(input));
    if (!each.previous_stage.empty()) inputs.insert(resolved(each.previous_stage));
  }
  for (Case& each : cases) {
    if (each.problem.empty() && inputs.contains(resolved(each.output))) {
      each.problem =
          each.output.string() + " is an input and would be overwritten; choose another output";
    }
  }
}

}  // namespace

fs::path Case::beside_output(const std::string& ending) const {
  const auto parts = parse_image_name(output);
  return output.parent_path() / ((parts ? parts->stem : name) + ending);
}

bool writes_single_file(const BatchOptions& options) {
  return parse_image_name(options.output).has_value() && !is_folder(options.output);
}

std::vector<Case> find_cases(const ModelFolder& model, const BatchOptions& options) {
  std::vector<Case> cases = find_inputs(model, options);
  refuse_mistyped_ending(options);
  check_previous_stage(model, options, cases.size());
  const bool single_file = writes_single_file(options);
  if (single_file && cases.size() > 1) {
    throw OptionError(options.input.string() + " holds " + std::to_string(cases.size()) +
                      " cases, so the output must be a folder, not " + options.output.string());
  }
  const bool previous_folder = is_folder(options.previous_stage);
  for (Case& each : cases) {
    const std::string file_name = each.name + model.file_ending;
    each.output = single_file ? options.output : options.output / file_name;
    each.previous_stage =
        previous_folder ? options.previous_stage / file_name : options.previous_stage;
  }
  protect_inputs(cases);
  std::vector<Case> part;
  for (size_t i = options.part; i < cases.size(); i += options.parts) part.push_back(cases[i]);
  for (Case& each : part) {
    each.done = options.continue_prediction && each.problem.empty() && is_file(each.output) &&
                (!options.save_probabilities || is_file(each.beside_output(".npz")));
  }
  return part;
}

}  // namespace tileseg
