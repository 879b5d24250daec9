#include "scan/ome_spacing.h"

#include <cmath>

#include "files/text.h"
#include "formats/length_units.h"
#include "json_field.h"

namespace tileseg {
namespace {

/// One axis that the model resamples, and along which the scan has more than one voxel.
struct Axis {
  double stated;   ///< The file's spacing, in the file's unit.
  double trained;  ///< The usual spacing of the training files.
};

/// A low-resolution model's own spacing is coarser than that of its training files.
Spacing training_spacing(const ModelFolder& model) try {
  const Field plans = Field::parse(model.plans_json, "plans.json");
  const std::vector<Field> sizes = plans["original_median_spacing_after_transp"].items(3);
  return {sizes[0].number(), sizes[1].number(), sizes[2].number()};
} catch (const ModelError&) {
  return model.model.pipeline().spacing;
}

std::vector<Axis> axes_of(const View& view, const OmeGrid& grid, const ModelFolder& model) {
  const Pipeline& pipeline = model.model.pipeline();
  const Spacing trained = training_spacing(model);
  std::vector<Axis> axes;
  for (int axis = pipeline.slicewise ? 1 : 0; axis < 3; ++axis) {
    const int own = pipeline.transpose[axis];
    if (view.shape()[own] > 1)
      axes.push_back({grid.scale[2 - view.geometry.to_reader.source[2 - own]], trained[axis]});
  }
  return axes;
}

bool are_all_one(const std::vector<Axis>& axes, double Axis::* spacing) {
  return std::ranges::all_of(axes,
                             [&](const Axis& axis) { return std::abs(axis.*spacing - 1) < 1e-6; });
}

/// Returns the length in mm of the unit in which the scan's spacing is like the training files', or
/// else `usual`. The choices are a thousand times apart, which no two scans of one kind are.
double unit_of_plans(const std::vector<Axis>& axes, double file_unit, double usual) {
  constexpr double kFarthestRatio = 5;
  for (const double unit : {usual, 1.0, 1e-3, 1e-6}) {
    double sum = 0;
    for (const Axis& axis : axes) sum += std::log(axis.stated * file_unit / unit / axis.trained);
    if (std::abs(sum) <= static_cast<double>(axes.size()) * std::log(kFarthestRatio)) return unit;
  }
  return usual;
}

/// The spacing is the grid's scale times `factor`.
void set_spacing(View& view, const OmeGrid& grid, double factor) {
  ScanGeometry& geometry = view.geometry;
  const Frame stated = grid.frame(geometry.stored.shape);
  geometry.frame.spacing = geometry.stored.frame.spacing = stated.spacing;
  Vector3 sizes{};
  for (int axis = 0; axis < 3; ++axis)
    sizes[axis] = grid.scale[2 - geometry.to_reader.source[axis]] * factor;
  geometry.spacing = array_spacing(sizes, stated.dimensions);
  geometry.has_ome_spacing = true;
}

}  // namespace

std::string adopt_ome_spacing(View& view, const ModelFolder& model,
                              const std::filesystem::path& spacing_file, bool as_nnunet) {
  ScanGeometry& geometry = view.geometry;
  if (!geometry.stored.ome || geometry.reader == ImageReader::kNaturalImage2D) return {};
  const OmeGrid grid = *geometry.stored.ome;
  const std::vector<Axis> axes = axes_of(view, grid, model);
  const bool was_trained_on_one = are_all_one(axes, &Axis::trained);
  // nnU-Net passes over an OME-TIFF's spacing, so such training files gave it 1.
  if (!geometry.has_ome_spacing && (as_nnunet || was_trained_on_one)) return {};

  const bool reads_stacks = geometry.reader == ImageReader::kTiff3D;
  const bool states_one = are_all_one(axes, &Axis::stated);
  std::string doubt;
  if (was_trained_on_one && !states_one && (reads_stacks || grid.millimetres != 1)) {
    doubt = "its scale is " + triple_text(grid.scale) +
            ", but the model was trained on a spacing of 1, which may have stood for none";
  } else if (!was_trained_on_one && grid.scale == grid.coarsening && grid.millimetres == 0) {
    doubt = "it states no spacing, which the model needs";
  }
  if (!doubt.empty() && !as_nnunet) {
    throw InputError(doubt + R"(; write {"spacing": [z, y, x]} in the model's unit to )" +
                     spacing_file.string() + ", or pass `reorient=none` to run it with 1");
  }
  if (!doubt.empty()) {
    geometry.spacing = array_spacing({1, 1, 1}, geometry.stored.shape[0] > 1 ? 3 : 2);
    return {};
  }
  if (grid.millimetres == 0) {
    set_spacing(view, grid, 1);
    return {};
  }
  // Medical formats are in millimetres, and stacks in whichever unit their owner uses.
  const double usual = reads_stacks ? grid.millimetres : 1;
  const double unit = unit_of_plans(axes, grid.millimetres, usual);
  set_spacing(view, grid, grid.millimetres / unit);
  if (unit == usual) return {};
  return "the model's spacing is taken to be in " + unit_name(unit) + "s, which makes the scan's " +
         triple_text(geometry.spacing) + "; " + spacing_file.filename().string() +
         " can state another";
}

}  // namespace tileseg
