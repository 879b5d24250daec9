#include "scan/orientation.h"

#include "files/text.h"
#include "formats/vector3.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

using Axes = std::array<Vector3, 3>;

const Axes& spanning_axes(const Frame& frame) {
  const double volume = std::abs(determinant(frame.directions));
  if (!std::isfinite(volume) || volume < 1e-6) {
    throw InputError("its axes do not span space, so it cannot be turned as the model needs");
  }
  return frame.directions;
}

/// Makes old axis `axis` the new axis `world`.
void assign(AxisMap& map, const Axes& lps_axes, int axis, int world) {
  map.source[world] = axis;
  map.reversed[world] = (lps_axes[axis][world] > 0) == (world < 2);
}

/// The nearest axes without shear: the polar decomposition, by Newton's iteration.
Axes without_shear(Axes axes) {
  constexpr int kIterations = 40;
  for (int i = 0; i < kIterations; ++i) {
    const Axes old = axes;
    for (int axis = 0; axis < 3; ++axis) {
      const Vector3 dual = cross(old[(axis + 1) % 3], old[(axis + 2) % 3]);
      axes[axis] = scaled(moved(old[axis], dual, 1 / determinant(old)), 0.5);
    }
  }
  return axes;
}

}  // namespace

AxisMap AxisMap::inverse() const {
  AxisMap result;
  for (int axis = 0; axis < 3; ++axis) {
    result.source[source[axis]] = axis;
    result.reversed[source[axis]] = reversed[axis];
  }
  return result;
}

AxisMap AxisMap::then(const AxisMap& next) const {
  AxisMap result;
  for (int axis = 0; axis < 3; ++axis) {
    result.source[axis] = source[next.source[axis]];
    result.reversed[axis] = reversed[next.source[axis]] != next.reversed[axis];
  }
  return result;
}

Shape AxisMap::apply(const Shape& shape) const {
  return {shape[2 - source[2]], shape[2 - source[1]], shape[2 - source[0]]};
}

Frame AxisMap::apply(const Frame& frame, const Shape& shape) const {
  Frame result = frame;
  for (int axis = 0; axis < 3; ++axis) {
    const int old = source[axis];
    result.spacing[axis] = frame.spacing[old];
    result.directions[axis] = scaled(frame.directions[old], reversed[axis] ? -1 : 1);
    if (reversed[axis]) {
      result.origin = moved(result.origin, frame.directions[old],
                            frame.spacing[old] * static_cast<double>(shape[2 - old] - 1));
    }
  }
  return result;
}

Box AxisMap::apply(const Box& box, const Shape& shape) const {
  Box result{apply(box.origin), apply(box.shape)};
  for (int axis = 0; axis < 3; ++axis) {
    if (reversed[2 - axis])
      result.origin[axis] = apply(shape)[axis] - result.origin[axis] - result.shape[axis];
  }
  return result;
}

AxisMap itk_map_to_ras(const Frame& frame) {
  const Axes& axes = spanning_axes(frame);
  AxisMap map;
  std::array<bool, 3> axis_used{};
  std::array<bool, 3> world_used{};
  // The largest cosine that is left goes next; of equal ones, the last.
  for (int round = 0; round < 3; ++round) {
    double largest = -1;
    int best = 0;
    for (int entry = 0; entry < 9; ++entry) {
      const double cosine = std::abs(axes[entry % 3][entry / 3]);
      if (!axis_used[entry % 3] && !world_used[entry / 3] && cosine >= largest) {
        largest = cosine;
        best = entry;
      }
    }
    assign(map, axes, best % 3, best / 3);
    axis_used[best % 3] = world_used[best / 3] = true;
  }
  return map;
}

AxisMap nibabel_map_to_ras(const Frame& frame) {
  const Axes axes = without_shear(spanning_axes(frame));
  Axes cosines{};
  for (int axis = 0; axis < 3; ++axis) {
    std::ranges::transform(axes[axis], cosines[axis].begin(), [](double c) { return std::abs(c); });
  }
  // The axes choose in the order of how closely they follow any world axis.
  std::array order{0, 1, 2};
  std::ranges::stable_sort(order, std::greater(),
                           [&](int axis) { return std::ranges::max(cosines[axis]); });
  AxisMap map;
  for (const int axis : order) {
    const auto world =
        static_cast<int>(std::ranges::max_element(cosines[axis]) - cosines[axis].begin());
    assign(map, axes, axis, world);
    for (Vector3& other : cosines) other[world] = -1;
  }
  return map;
}

AxisMap map_from_ras(const std::string& code) {
  const std::string letters = lower_case(code);
  AxisMap map;
  bool valid = letters.size() == 3;
  for (int axis = 0; valid && axis < 3; ++axis) {
    const size_t index = std::string_view("raslpi").find(letters[axis]);
    valid = index != std::string_view::npos;
    map.source[axis] = static_cast<int>(index % 3);
    map.reversed[axis] = index >= 3;
  }
  if (!valid || !std::ranges::is_permutation(map.source, AxisMap().source)) {
    throw OptionError("'" + code +
                      "' is no orientation for `reorient`: give three letters, one each of R or L, "
                      "A or P, and S or I, such as LPS; or a training file; or none");
  }
  return map;
}

std::string orientation_code(const AxisMap& to_ras) {
  std::string code(3, ' ');
  for (int world = 0; world < 3; ++world) {
    code[to_ras.source[world]] = (to_ras.reversed[world] ? "LPI" : "RAS")[world];
  }
  return code;
}

std::string plane_name(const std::string& code) {
  if (code.ends_with('S') || code.ends_with('I')) return "axial";
  return code.ends_with('A') || code.ends_with('P') ? "coronal" : "sagittal";
}

AxisMap nearest_axes(const Frame& from, const Frame& to) {
  AxisMap map;
  for (int axis = 0; axis < 3; ++axis) {
    const auto cosine = [&](int other) { return dot(from.directions[other], to.directions[axis]); };
    map.source[axis] =
        std::ranges::max({0, 1, 2}, {}, [&](int other) { return std::abs(cosine(other)); });
    map.reversed[axis] = cosine(map.source[axis]) < 0;
  }
  return map;
}

}  // namespace tileseg
