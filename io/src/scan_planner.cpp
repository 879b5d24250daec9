#include "scan_planner.h"

#include <sstream>

#include "channel_names.h"
#include "input_text.h"
#include "tileseg/dataset.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Source = TrainingOrientation::Source;

constexpr const char* kHowToState =
    "state it with --reorient CODE, such as RAS or LPS, or with --reorient FILE for one of the "
    "training files; --reorient none runs the scan as stored";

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

template <class Call>
auto naming(const fs::path& file, Call call) try {
  return call();
} catch (const InputError& error) {
  throw InputError(file.string() + ": " + error.what());
}

}  // namespace

ScanPlanner::ScanPlanner(const std::vector<const ModelFolder*>& models, const std::string& reorient,
                         bool any_modality)
    : as_nnunet_(lower_case(reorient) == "none"), any_modality_(any_modality) {
  for (const ModelFolder* model : models) {
    models_.push_back({model, training_orientation(*model, reorient),
                       parse_dataset_json(model->dataset_json).channel_names});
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
            << "; choose another series or model, or pass --any_modality if it was trained on both";
    throw InputError(message.str());
  }
  if (is_volume && !series.image.has_orientation && !as_nnunet_ &&
      !takes_pictures(first().reader)) {
    throw InputError(
        "its frames have no ImageOrientationPatient or no positions, so they cannot be turned as "
        "the model needs; --reorient none runs them as stored");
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
                   "; run each with --save_probabilities and average them with `tileseg ensemble`, "
                   "or state one orientation for all with --reorient");
}

ScanPlan ScanPlanner::plan(const std::vector<fs::path>& files) const {
  const ImageReader reader = first().reader;
  std::vector<View> views = read_views(files, reader, {}, Extent::kHeader);
  for (size_t i = 0, channel = 0; i < views.size(); channel += views[i++].image.channels) {
    if (is_dicom(views[i])) naming(files[i], [&] { require_suitable(views[i], channel); });
  }
  ScanPlan plan{.reorient = naming(files.front(), [&] { return choose_orientation(views); }),
                .orientation = stored_orientation(views.front())};
  for (size_t i = 0; i < views.size() && !plan.reorient.empty(); ++i)
    views[i] = view_of(std::move(views[i].image), files[i], reader, plan.reorient);
  if (views.front().geometry.to_reader != AxisMap())
    plan.turned_to = reorients(reader) ? "RAS" : plan.reorient;
  const View& turned = views.front();
  if (is_dicom(turned) && turned.geometry.stored.shape[0] == 1 &&
      turned.shape()[first().model.pipeline().transpose[0]] != 1) {
    throw InputError(files.front().string() +
                     ": it is a single DICOM image, and lies across the slices that the model "
                     "segments; name the folder of the whole series");
  }
  plan.header = header_of(std::move(views), files, std::ssize(first().model.pipeline().channels));
  return plan;
}

Scan ScanPlanner::read(const std::vector<fs::path>& files, const ScanPlan& plan) const {
  return scan_of(read_views(files, first().reader, plan.reorient, Extent::kWhole), files,
                 std::ssize(first().model.pipeline().channels));
}

std::string ScanPlanner::turn_notice(const ScanPlan& plan) const {
  const Source source = models_.front().orientation.source;
  if (plan.turned_to.empty() || source == Source::kReader) return {};
  return "scans are turned to " + plan.turned_to +
         (source == Source::kStated
              ? ", as --reorient says"
              : ", as the masks in the model's fold_*/validation are stored") +
         ", starting with this one, which is " + plan.orientation +
         ". Results keep each scan's own axes; --reorient none runs scans as stored, as nnU-Net "
         "does";
}

Scan read_scan_for(const ModelFolder& model, const std::vector<fs::path>& files,
                   const std::string& reorient) {
  const ScanPlanner planner({&model}, reorient, /*any_modality=*/false);
  const std::string problem =
      channel_order_problem(files, parse_dataset_json(model.dataset_json).channel_names);
  if (!problem.empty()) throw InputError(problem);
  const ScanPlan plan = planner.plan(files);
  Scan scan = planner.read(files, plan);
  if (const std::string notice = planner.turn_notice(plan); !notice.empty())
    scan.warnings.push_back(files.front().string() + ": " + notice);
  return scan;
}

}  // namespace tileseg
