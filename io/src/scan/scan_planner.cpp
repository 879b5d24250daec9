#include "scan/scan_planner.h"

#include <cmath>
#include <sstream>

#include "files/naming_errors.h"
#include "files/paths.h"
#include "files/text.h"
#include "formats/data_header.h"
#include "formats/dicom/dicom_source.h"
#include "scan/channel_names.h"
#include "scan/ome_spacing.h"
#include "tileseg/dataset.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Source = TrainingOrientation::Source;
using Folders = std::vector<const ModelFolder*>;

constexpr const char* kHowToState =
    "state it with `reorient=CODE`, such as RAS or LPS, or with `reorient=FILE` for one of the "
    "training files; `reorient=none` runs the scan as stored";

/// For x, y and z, whether the model does as well on a scan that is reversed along it.
std::array<bool, 3> reversible_axes(const Pipeline& pipeline) {
  std::array<bool, 3> reversible{};
  for (const int axis : pipeline.mirror_axes) reversible[2 - pipeline.transpose[axis]] = true;
  // A 2D model sees one slice at a time, in any order.
  if (pipeline.slicewise) reversible[2 - pipeline.transpose[0]] = true;
  return reversible;
}

bool is_harmless(const std::string& given, const std::string& trained, const Pipeline& pipeline) {
  const AxisMap difference = map_from_ras(given).inverse().then(map_from_ras(trained));
  const std::array<bool, 3> reversible = reversible_axes(pipeline);
  return difference.source == AxisMap().source &&
         std::ranges::equal(difference.reversed, reversible, std::less_equal());
}

/// No model was trained on DICOM. But converters keep an axial series axial, and only reverse axes.
void require_safe_as_stored(const std::string& stored, const Pipeline& pipeline) {
  const bool axial = map_from_ras(stored).source == AxisMap().source;
  if (axial && std::ranges::count(reversible_axes(pipeline), true) == 3) return;
  throw InputError("the series is " + plane_name(stored) + " (" + stored + ")" +
                   (axial ? ", the model was not trained to mirror on every axis," : "") +
                   " and the orientation of the model's training files is not known; " +
                   kHowToState);
}

bool is_dicom(const View& view) { return view.image.dicom_modality.has_value(); }

/// For the stored x, y and z, whether the spacing is a 1 that stands in for a missing one.
std::array<bool, 3> assumed_spacings(const View& view, const fs::path& file) {
  const auto name = parse_image_name(file);
  if (!name || is_dicom(view) || takes_pictures(view.geometry.reader)) return {};
  const ImageLayout& layout = view.geometry.stored;
  if (!layout.nifti) return unstated_spacings(file, name->format, layout.frame);
  std::array<bool, 3> assumed{};
  for (int axis = 0; axis < layout.frame.dimensions; ++axis)
    assumed[axis] = !std::isnormal(layout.nifti->pixdim[axis + 1]);
  return assumed;
}

/// Whether the model's training files may have lacked these spacings too, so that 1 is right.
bool takes_unit_spacing(const Pipeline& pipeline, const View& view,
                        const std::array<bool, 3>& assumed) {
  const auto is_one = [&](int axis) { return std::abs(pipeline.spacing[axis] - 1) < 1e-6; };
  for (int axis = 0; axis < 3; ++axis) {
    const int own = pipeline.transpose[axis];
    if (!assumed[view.geometry.to_reader.source[2 - own]]) continue;
    // A 2D model records no spacing across its slices, and a lone slice needs none.
    const bool across_slices = pipeline.slicewise && axis == 0;
    if (across_slices ? view.shape()[own] > 1 && !(is_one(1) && is_one(2)) : !is_one(axis))
      return false;
  }
  return true;
}

/// Such as "x, z".
std::string axis_names(const std::array<bool, 3>& axes) {
  std::string names;
  for (size_t axis = 0; axis < 3; ++axis) {
    if (axes[axis]) names.append(names.empty() ? "" : ", ").push_back("xyz"[axis]);
  }
  return names;
}

void require_spacing(const Folders& models, const View& view, const fs::path& file,
                     bool as_nnunet) {
  const std::array<bool, 3> assumed = assumed_spacings(view, file);
  for (const ModelFolder* model : models) {
    // A low-resolution stage had the same files as the other models of its dataset.
    const auto shows_such_files = [&](const ModelFolder* other) {
      return other->dataset_json == model->dataset_json &&
             takes_unit_spacing(other->model.pipeline(), view, assumed);
    };
    if (as_nnunet || std::ranges::any_of(models, shows_such_files)) continue;
    throw InputError("its header gives no spacing along " + axis_names(assumed) +
                     ", which the model needs; save it with the right spacing, or pass "
                     "`reorient=none` to run it with 1, as nnU-Net does");
  }
}

void require_units(const Folders& models, const View& series, size_t channel) {
  const std::string modality = series.image.dicom_modality.value_or("");
  if (modality != "CT" && modality != "PT") return;
  const std::vector<std::string>& stated = series.geometry.stored.dicom->units;
  const std::set<std::string> units(stated.begin(), stated.end());
  for (const ModelFolder* model : models) {
    const std::vector<std::string> names = dataset_of(*model).channel_names;
    if (channel >= names.size()) continue;
    const std::string needed =
        missing_units(names, channel, model->model.pipeline().channels[channel], modality, units);
    if (needed.empty()) continue;
    std::ostringstream message;
    message << "its " << (modality == "PT" ? "Units" : "RescaleType") << " tag is";
    for (const std::string& unit : units) message << ' ' << unit;
    message << (units.empty() ? " missing" : "") << ", but the model's channel " << channel << ", '"
            << names[channel] << "', was trained on " << needed
            << "; give it a scan in those units, or pass `any_modality` if these suit it too";
    throw InputError(message.str());
  }
}

}  // namespace

ScanPlanner::ScanPlanner(const std::vector<const ModelFolder*>& models, const std::string& reorient,
                         bool any_modality, bool resample_channels)
    : as_nnunet_(lower_case(reorient) == "none"),
      any_modality_(any_modality),
      resample_channels_(resample_channels) {
  for (const ModelFolder* model : models) {
    models_.push_back(
        {model, training_orientation(*model, reorient), dataset_of(*model).channel_names});
  }
  // Models of one dataset had the same files, whichever of them kept its validation masks.
  for (Consumer& model : models_) {
    for (const Consumer& other : models_) {
      if (model.orientation.source == Source::kUnknown &&
          other.folder->dataset_json == model.folder->dataset_json)
        model.orientation = other.orientation;
    }
  }
}

void ScanPlanner::require_suitable(const View& series, size_t channel) const {
  const std::string found = series.image.dicom_modality.value_or("");
  const bool is_volume = series.geometry.stored.shape[0] > 1;
  for (const Consumer& model : models_) {
    const Pipeline& pipeline = model.folder->model.pipeline();
    if (!is_volume && !pipeline.slicewise) {
      throw InputError(
          "it is a single DICOM image, but the model segments volumes; name the folder of the "
          "whole series");
    }
    if (any_modality_ || channel >= model.channel_names.size() || !is_imaging_modality(found))
      continue;
    const std::string expected =
        expected_modality(model.channel_names, channel, pipeline.channels[channel]);
    if (expected.empty() || expected == found) continue;
    std::ostringstream message;
    message << "its modality is " << found << ", but the model's channel " << channel << ", '"
            << model.channel_names[channel] << "', was trained on " << expected
            << "; choose another series or model, or pass `any_modality` if it was trained on both";
    throw InputError(message.str());
  }
  if (is_volume && !series.image.has_orientation && !as_nnunet_ &&
      !takes_pictures(first().reader)) {
    throw InputError(
        "its frames have no ImageOrientationPatient or no positions, so they cannot be turned as "
        "the model needs; `reorient=none` runs them as stored");
  }
}

std::string ScanPlanner::choose_orientation(const std::vector<View>& views) const {
  const Source source = models_.front().orientation.source;
  if (source == Source::kReader || source == Source::kIgnored) return {};
  const std::string stored = stored_orientation(views.front());
  // Reading then warns that the file cannot be turned.
  if (stored.empty()) return models_.front().orientation.code;

  std::vector<std::string> needed;
  for (const Consumer& model : models_) {
    const bool known = !model.orientation.code.empty();
    if (!known && std::ranges::any_of(views, is_dicom))
      require_safe_as_stored(stored, model.folder->model.pipeline());
    needed.push_back(known ? model.orientation.code : stored);
  }
  const auto suits_all = [&](const std::string& code) {
    return std::ranges::equal(needed, models_, [&](const std::string& own, const Consumer& model) {
      return is_harmless(code, own, model.folder->model.pipeline());
    });
  };
  // With a known orientation, further channels and earlier labels are turned to match the first.
  if (suits_all(stored)) return source == Source::kUnknown ? "" : stored;
  if (const auto code = std::ranges::find_if(needed, suits_all); code != needed.end()) return *code;
  std::string list;
  for (size_t i = 0; i < models_.size(); ++i) {
    list += (i == 0 ? "" : ", ") + needed[i] +
            (models_[i].orientation.code.empty() ? " (as stored) for " : " for ") +
            models_[i].folder->path.string();
  }
  throw InputError("the models need different orientations: " + list +
                   "; run each with `save_probabilities` and average them with `tileseg ensemble`, "
                   "or state one orientation for all with `reorient`");
}

ScanPlan ScanPlanner::plan(const std::vector<fs::path>& files) const {
  const ImageReader reader = first().reader;
  std::vector<View> views = read_views(files, reader, {}, Extent::kHeader, channels());
  Folders folders(models_.size());
  std::ranges::transform(models_, folders.begin(), &Consumer::folder);
  for (size_t i = 0, channel = 0; i < views.size(); channel += views[i++].image.channels) {
    if (!is_dicom(views[i])) continue;
    naming(files[i], [&] { require_suitable(views[i], channel); });
    if (!any_modality_) naming(files[i], [&] { require_units(folders, views[i], channel); });
  }
  ScanPlan plan{.reorient = naming(files.front(), [&] { return choose_orientation(views); }),
                .orientation = stored_orientation(views.front())};
  for (size_t i = 0; i < views.size() && !plan.reorient.empty(); ++i)
    views[i] = view_of(std::move(views[i].image), files[i], reader, plan.reorient);
  for (size_t i = 0; i < views.size(); ++i)
    naming(files[i], [&] { require_spacing(folders, views[i], files[i], as_nnunet_); });
  if (views.front().geometry.to_reader != AxisMap())
    plan.turned_to = reorients(reader) ? "RAS" : plan.reorient;
  const View& turned = views.front();
  if (is_dicom(turned) && turned.geometry.stored.shape[0] == 1 &&
      turned.shape()[first().model.pipeline().transpose[0]] != 1) {
    throw InputError(files.front().string() +
                     ": it is a single DICOM image, and lies across the slices that the model "
                     "segments; name the folder of the whole series");
  }
  plan.unit_notice = adopt_ome_spacings(views, files);
  plan.header = header_of(std::move(views), files, channels(), resample_channels_);
  return plan;
}

std::string ScanPlanner::adopt_ome_spacings(std::vector<View>& views,
                                            const std::vector<fs::path>& files) const {
  if (!takes_spacing_file(files.front())) return {};
  const fs::path beside = spacing_file(files.front(), /*has_channel_number=*/true);
  std::string notice;
  for (size_t i = 0; i < views.size() && !is_present(beside); ++i)
    notice =
        naming(files[i], [&] { return adopt_ome_spacing(views[i], first(), beside, as_nnunet_); });
  if (!notice.empty()) views.front().image.warnings.push_back(notice);
  return notice;
}

std::vector<View> ScanPlanner::views_for(const std::vector<fs::path>& files, const ScanPlan& plan,
                                         Extent extent) const {
  std::vector<View> views = read_views(files, first().reader, plan.reorient, extent, channels());
  for (size_t i = 0; i < views.size(); ++i) {
    const std::string axes = axis_names(assumed_spacings(views[i], files[i]));
    // NIfTI's reader says so itself.
    if (axes.empty() || views[i].geometry.stored.nifti) continue;
    views[i].image.warnings.push_back("it holds no spacing along " + axes + "; 1 is assumed");
  }
  adopt_ome_spacings(views, files);
  return views;
}

Scan ScanPlanner::read(const std::vector<fs::path>& files, const ScanPlan& plan) const {
  std::vector<View> views = views_for(files, plan, Extent::kWhole);
  return scan_of(views, files, channels(), resample_channels_);
}

std::optional<BoxedScan> ScanPlanner::open(const std::vector<fs::path>& files,
                                           const ScanPlan& plan) const {
  return boxed_scan_of(views_for(files, plan, Extent::kHeader), files, channels(),
                       resample_channels_);
}

std::string ScanPlanner::turn_notice(const ScanPlan& plan) const {
  const Source source = models_.front().orientation.source;
  if (plan.turned_to.empty() || source == Source::kReader) return {};
  return "scans are turned to " + plan.turned_to +
         (source == Source::kStated
              ? ", as `reorient` says"
              : ", as the masks in the model's fold_*/validation are stored") +
         ", starting with this one, which is " + plan.orientation +
         ". Results keep each scan's own axes; `reorient=none` runs scans as stored, as nnU-Net "
         "does";
}

Scan read_scan_for(const ModelFolder& model, const std::vector<fs::path>& files,
                   const std::string& reorient) {
  const ScanPlanner planner({&model}, reorient, /*any_modality=*/false);
  const std::string problem = channel_order_problem(files, dataset_of(model).channel_names);
  if (!problem.empty()) throw InputError(problem);
  const ScanPlan plan = planner.plan(files);
  Scan scan = planner.read(files, plan);
  if (const std::string notice = planner.turn_notice(plan); !notice.empty())
    scan.warnings.push_back(files.front().string() + ": " + notice);
  return scan;
}

}  // namespace tileseg
