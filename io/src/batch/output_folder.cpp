#include "batch/output_folder.h"

#include "batch/latest_run.h"
#include "batch/report_writer.h"
#include "files/digest.h"
#include "files/paths.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

FolderDescription description_of(const ModelFolder& model) {
  return {{"dataset.json", model.dataset_json}, {"plans.json", model.plans_json}};
}

/// A run in another format would leave two masks of each case, of which one may be outdated.
void refuse_second_format(const ModelFolder& model, const BatchOptions& options) {
  const std::string earlier = read_latest_run(options.output).ending_or(model.file_ending);
  if (earlier == mask_ending(model, options)) return;
  for (const fs::path& file : list_folder(options.output).files) {
    const bool is_earlier_mask = file.filename().string().ends_with(earlier) &&
                                 ResultRecord(file).recorded_origin(file).has_value();
    if (!is_earlier_mask) continue;
    throw OptionError(options.output.string() + " holds masks that end in " + earlier +
                      "; keep to `format=" + earlier.substr(1) +
                      "`, or choose another output folder");
  }
}

}  // namespace

void check_output_folder(const ModelFolder& model, const BatchOptions& options,
                         const OutputGuard& guard) {
  if (writes_single_file(options)) return;
  const fs::path arguments = options.output / kArgumentsFile;
  if (is_present(arguments)) {
    refuse_second_format(model, options);
    refuse<OptionError>(guard.objection_to_description(arguments, Standing::kOurs));
    for (const auto& [name, text] : changes_in(options.output, description_of(model))) {
      const fs::path file = options.output / name;
      // Another part of this run may have written it just now, so it is compared once more.
      if (!options.continue_prediction || !is_file(file) ||
          changes_in(options.output, {{name, text}}).empty())
        continue;
      throw OptionError(file.string() + " is another model's, whose results this run would keep " +
                        "among its own; choose another output folder");
    }
  }
  check_description(options.output, description_of(model), guard);
}

void set_up_output_folder(const ModelFolder& model, const BatchOptions& options,
                          const BatchInputs& inputs, const std::vector<OutputFile>& outputs) {
  const bool single_file = writes_single_file(options);
  const fs::path folder = single_file ? options.output.parent_path() : options.output;
  prepare_folder(folder);
  std::map<fs::path, std::vector<fs::path>> masks_by_folder;
  for (const Case& each : inputs.cases)
    masks_by_folder[each.output.parent_path()].push_back(each.output);
  for (const auto& [place, masks] : masks_by_folder) {
    prepare_folder(place);
    prepare_folder(make_record_folder(place));
    remove_abandoned_staging(place, masks);
  }
  if (single_file) return;
  for (const OutputFile& output : outputs) {
    if (!output.kind.empty()) prepare_folder(folder / output.kind);
  }
  if (options.overwrite && !options.continue_prediction)
    OverwriteOrder::give(folder, digest_of_text(inputs.recipe), inputs.masks_to_overwrite);
  write_latest_run(folder, {options.input.empty() ? fs::path() : fs::absolute(options.input),
                            digest_of_text(inputs.recipe), options.series, asked_ending(options),
                            options.level});
  write_text_file(folder / kArgumentsFile, arguments_json(options));
  write_description(folder, description_of(model));
}

}  // namespace tileseg
