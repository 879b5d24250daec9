#include <fstream>
#include <sstream>

#include "files/paths.h"
#include "formats/formats.h"
#include "outputs/mask.h"
#include "tileseg/postprocessing.h"
#include "tileseg/results.h"
#include "tools/mask_folder.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

/// Throws OptionError if the output fits neither meaning.
bool output_is_file(const PostprocessOptions& options) {
  if (is_folder(options.output)) return false;
  const bool is_image = parse_image_name(options.output).has_value();
  if (is_image && is_folder(options.input)) {
    throw OptionError(options.input.string() + " is a folder, so the output must be one too, not " +
                      options.output.string());
  }
  if (!is_image && !is_folder(options.input) && options.output.has_extension()) {
    throw OptionError(options.output.string() + ": its ending is none of " + known_endings() +
                      "; for a folder, end the name with /");
  }
  if (!is_image) refuse_file_name_as_folder(options.output);
  return is_image;
}

Postprocessing choose_steps(const PostprocessOptions& options, const MaskFolder& folder) {
  const std::optional<Dataset>& dataset = folder.dataset();
  if (options.steps.empty()) return Postprocessing::keep_largest(dataset.value_or(Dataset()));
  return dataset ? Postprocessing::load(options.steps, *dataset, folder.dataset_name())
                 : Postprocessing::load(options.steps);
}

/// One file may go anywhere, so the input's own folder and one with a dataset.json stay as they
/// are.
bool takes_descriptions(const fs::path& input, const fs::path& output) {
  const fs::path folder = fs::absolute(output).parent_path();
  return !is_present(folder / "dataset.json") &&
         real_path(folder) != real_path(fs::absolute(input).parent_path());
}

/// A stack's spacing goes along with it unchanged.
void copy_spacing_file(StagedFiles& files, const fs::path& input, const fs::path& output) {
  const std::ifstream source(mask_spacing_file(input), std::ios::binary);
  if (!source || mask_spacing_file(output).empty()) return;
  std::ostringstream text;
  text << source.rdbuf();
  files.write_text(mask_spacing_file(output), text.str());
}

}  // namespace

std::vector<CaseResult> postprocess_masks(const PostprocessOptions& options,
                                          const BatchCallbacks& callbacks) {
  if (options.input.empty() || options.output.empty()) {
    throw OptionError("the input and the output must be named");
  }
  const MaskFolder folder(options.input, options.dataset_json, options.plans_json);
  const Dataset dataset = folder.dataset().value_or(Dataset());
  const Postprocessing postprocessing = choose_steps(options, folder);
  const std::vector<fs::path> masks = folder.list(options.input);
  const bool single_file = output_is_file(options);
  OutputGuard guard(options.overwrite);
  guard.protect(options.input);
  guard.protect(options.steps);
  folder.protect(masks, guard);
  refuse<OutputError>(guard.objection_to_place(options.output));
  if (single_file) {
    for (const fs::path& part : files_written_for(options.output)) guard.allow(part);
  }

  std::vector<CaseResult> cases;
  std::vector<PlannedResult> planned;
  for (const fs::path& mask : masks) {
    const fs::path output = single_file ? options.output : options.output / mask.filename();
    cases.push_back({.name = mask_stem(mask), .output = output});
    const ResultRecord record(mask);
    planned.push_back(
        {output,
         {},
         made_by(is_prediction(mask) ? "postprocess" : kPostprocessedLabels, record.scan())});
    planned.back().provenance.notes = record.notes();
    if (is_file(mask_spacing_file(mask)) && !mask_spacing_file(output).empty())
      planned.back().other_files = {mask_spacing_file(output)};
  }
  check_results(planned, guard);
  const fs::path output_folder = single_file ? options.output.parent_path() : options.output;
  prepare_for(planned, output_folder);
  if (!single_file || takes_descriptions(options.input, options.output))
    folder.copy_descriptions_to(output_folder);

  return work_on_cases(cases, options.workers, callbacks, [&](size_t index, CaseResult& result) {
    Mask mask = folder.read(masks[index], result.warnings);
    if (!folder.dataset() && is_slicer_segmentation(result.output)) {
      result.warnings.push_back(result.output.string() +
                                ": its segments are named by their numbers, since there is no "
                                "dataset.json; `dataset_json` names one");
    }
    postprocessing.apply(mask.labels);
    StagedFiles files(result.output);
    stage_mask(files, result.output, mask.labels, *mask.geometry, dataset);
    copy_spacing_file(files, masks[index], result.output);
    commit_result(files, guard, planned[index].provenance);
  });
}

}  // namespace tileseg
