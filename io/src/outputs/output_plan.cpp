#include "outputs/output_plan.h"

#include <algorithm>
#include <cctype>

#include "files/digest.h"
#include "files/paths.h"
#include "formats/formats.h"
#include "outputs/dicom_results.h"
#include "outputs/float_images.h"
#include "outputs/preview.h"
#include "outputs/probability_store.h"
#include "outputs/saved_probabilities.h"
#include "outputs/statistics.h"

namespace tileseg {
namespace {

/// A mask is turned back to the scan's axes and then encoded.
constexpr int64_t kMaskBytesPerVoxel = 4;

/// The kind of a label's probability map, which is part of a file's name. Letters beyond ASCII
/// stay.
std::string kind_of_map(std::string label) {
  std::ranges::replace_if(
      label, [](unsigned char c) { return c < 128 && std::isalnum(c) == 0 && c != '-'; }, '_');
  return "probability_" + label;
}

}  // namespace

OutputPlan::OutputPlan(const Task& task, const BatchOptions& options)
    : postprocessing(task.postprocessing(Postprocessing::for_model(
          task.first_member(), options.postprocessing, options.keep_largest))) {
  needs.consensus.members = task.member_count();
  needs.add_step(kMaskBytesPerVoxel);
  if (!postprocessing.empty()) needs.add_postprocessing();

  const std::string mask = writes_single_file(options)
                               ? options.output.string()
                               : "mask" + mask_ending(task.first_member(), options);
  needs.writes_boxes = is_written_by_boxes(mask);
  const std::string floats = float_image_ending(mask);
  offer(options.save_probabilities, probabilities_output());
  offer(options.probability_store, probability_store_output());
  offer(options.preview, preview_output());
  offer(options.statistics, statistics_output());
  offer(options.save_uncertainty, entropy_output(floats));
  offer(options.save_uncertainty && task.fold_count() > 1, disagreement_output(floats));
  offer_probability_maps(task.dataset(), options.probability_maps, floats);
  offer_dicom(task, options);
}

std::string OutputPlan::objection_to(const ScanHeader& scan) const {
  for (const auto& output : outputs) {
    if (std::string objection = output->objection_to(scan); !objection.empty()) return objection;
  }
  return {};
}

void OutputPlan::offer(bool is_asked, std::unique_ptr<const Output> output) {
  if (!is_asked) {
    unasked_files.push_back(output->files().front());
    return;
  }
  for (OutputFile file : output->files()) {
    file.describes_mask = output->source() == OutputSource::kMask;
    files.push_back(std::move(file));
  }
  output->add_needs(needs);
  outputs.push_back(std::move(output));
}

void OutputPlan::offer_dicom(const Task& task, const BatchOptions& options) {
  DicomDescription description;
  std::string settings;
  if (options.dicom_seg || options.dicom_rtstruct) {
    description = dicom_description(task.first_member());
    if (task.definition() != nullptr) description.model = task.name();
    if (!options.dicom_metadata.empty()) apply_dicom_metadata(options.dicom_metadata, description);
    settings = digest_of_file(options.dicom_metadata);
  }
  offer(options.dicom_seg, dicom_output(DicomObject::kSeg, description, settings));
  offer(options.dicom_rtstruct, dicom_output(DicomObject::kRtStruct, description, settings));
}

void OutputPlan::offer_probability_maps(const Dataset& dataset,
                                        const std::vector<std::string>& asked,
                                        const std::string& ending) {
  for (const std::string& label : asked) {
    const int64_t channel = dataset.output_channel(label);
    if (needs.consensus.maps.contains(channel)) continue;
    const std::string kind = kind_of_map(label);
    if (std::ranges::any_of(files, [&](const OutputFile& other) {
          return lower_case(other.kind) == lower_case(kind);
        })) {
      throw OptionError("two of the probability maps would both be called " + kind);
    }
    offer(/*is_asked=*/true, probability_map_output(channel, {kind, ending}));
  }
  for (const std::string& label : dataset.label_names) {
    if (std::ranges::count(files, kind_of_map(label), &OutputFile::kind) == 0)
      unasked_files.push_back({kind_of_map(label), ending});
  }
}

std::string asked_ending(const BatchOptions& options) {
  if (options.format.empty()) return {};
  const std::string ending =
      lower_case((options.format.starts_with('.') ? "" : ".") + options.format);
  const auto name = parse_image_name("mask" + ending);
  if (!name || (name->ending != ending && ending != ".seg.nrrd")) {
    throw OptionError("`format` is '" + options.format + "', which is none of " + known_endings() +
                      " .seg.nrrd");
  }
  if (writes_single_file(options) && !lower_case(options.output).ends_with(ending)) {
    throw OptionError(options.output.string() + " does not end in " + ending +
                      "; one mask's own ending chooses its format, so leave out `format`");
  }
  return ending;
}

std::string mask_ending(const ModelFolder& model, const BatchOptions& options) {
  return options.format.empty() ? model.file_ending : asked_ending(options);
}

bool writes_single_file(const BatchOptions& options) {
  return parse_image_name(options.output).has_value() && !is_folder(options.output);
}

bool shares_blocks(const BatchOptions& options) {
  return options.parts > 1 && writes_single_file(options) && is_written_by_boxes(options.output);
}

}  // namespace tileseg
