#include <utility>

#include "files/paths.h"
#include "files/text.h"
#include "formats/formats.h"
#include "formats/length_units.h"
#include "scan/inspect_studies.h"
#include "scan/scan_view.h"
#include "scan/validation_masks.h"
#include "tileseg/model_input.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

std::string orientation_text(const std::string& code) {
  return code + " (" + plane_name(code) + ")";
}

std::string training_orientation_text(const ModelFolder& model) {
  if (takes_pictures(model.reader)) return "none: the model takes pictures";
  if (reorients(model.reader)) return orientation_text("RAS") + ": the reader turns every scan";
  const auto found = validation_orientations(model);
  if (found.size() == 1 && !found.contains("")) {
    return orientation_text(found.begin()->first) + ", from " +
           counted(found.begin()->second, "validation mask");
  }
  std::string masks;
  for (const auto& [code, count] : found) {
    masks += (masks.empty() ? "" : ", ") + std::to_string(count) + " " +
             (code.empty() ? "without one" : code);
  }
  return "unknown (validation masks: " + (masks.empty() ? "none" : masks) +
         "); `reorient` states it";
}

Inspection inspect_scan(const fs::path& path) {
  StoredImage stored = read_image(path, PngValues::kItk, Extent::kHeader);
  const std::string missing_spacing = std::exchange(stored.missing_spacing, {});
  View view = view_of(std::move(stored), path, ImageReader::kSimpleItk, {});
  add_stack_spacing(view, path);
  const ImageLayout& layout = view.geometry.stored;
  std::string voxels;
  std::string spacing;
  for (int axis = 0; axis < layout.frame.dimensions; ++axis) {
    voxels += (axis == 0 ? "" : " x ") + std::to_string(layout.shape[2 - axis]);
    spacing += (axis == 0 ? "" : " x ") + number_text(layout.frame.spacing[axis]);
  }
  const std::string code = stored_orientation(view);
  InspectionSection section{
      "Scan",
      {{"voxels (x, y, z)", voxels},
       {"spacing", missing_spacing.empty() ? spacing : "unknown: " + missing_spacing},
       {"channels", std::to_string(view.image.channels)},
       {"orientation", code.empty() ? "none" : orientation_text(code)}}};
  if (const auto& grid = layout.ome) {
    section.facts.emplace_back(
        "OME scale (z, y, x)",
        triple_text(grid->scale) +
            (grid->millimetres > 0 ? " " + unit_name(grid->millimetres) : ""));
  }
  if (const auto& modality = view.image.dicom_modality)
    section.facts.emplace_back("modality", modality->empty() ? "none" : *modality);
  for (const std::string& warning : view.image.warnings)
    section.facts.emplace_back("warning", warning);
  return {{section}};
}

/// A folder or an archive that is one scan is described as that too.
Inspection inspect_place(const fs::path& path, const StudySurvey& survey) {
  Inspection inspection = inspect_studies(survey, path);
  SeriesList all;
  for (const Study& study : survey.studies)
    std::ranges::copy(study.series, std::back_inserter(all));
  if (scans_among(all, {}).size() != 1) return inspection;
  try {
    inspection.sections.insert(inspection.sections.begin(), inspect_scan(path).sections.front());
    inspection.load_error.clear();
  } catch (const InputError& error) {
    if (!inspection.load_error.empty()) inspection.load_error = error.what();
  }
  return inspection;
}

}  // namespace

Inspection inspect_model_or_scan(const fs::path& path, const LoadOptions& options) {
  if (is_series_path(path)) return inspect_scan(path);
  if (is_dicom_archive(path) && !is_zip(path) && is_file(path))
    return inspect_place(path, survey_studies({path}, InnerZips::kIgnored));
  if (!is_folder(path) &&
      (parse_image_name(path) || is_store(path) || (is_file(path) && is_dicom_image(path))))
    return inspect_scan(path);
  Inspection inspection;
  try {
    inspection = inspect(path, options);
  } catch (const ModelError&) {
    if (is_folder(path) ? is_present(path / "plans.json") : !is_zip(path)) throw;
    const StudySurvey survey = survey_studies({path}, InnerZips::kRead);
    if (survey.studies.empty() && !(is_folder(path) && holds_dicom(path))) throw;
    return inspect_place(path, survey);
  }
  for (InspectionSection& section : inspection.sections) {
    if (inspection.model && section.title == kTrainedModelTitle)
      section.facts.emplace_back("orientation", training_orientation_text(*inspection.model));
  }
  return inspection;
}

}  // namespace tileseg
