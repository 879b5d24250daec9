#include "formats/length_units.h"

#include <algorithm>
#include <array>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

struct Unit {
  double millimetres;
  /// The first is OME-Zarr's. The micro sign and the Greek letter look alike, and both occur.
  std::array<std::string_view, 7> names;
};

constexpr auto kUnits = std::to_array<Unit>({
    {1e-9, {"picometer", "pm"}},
    {1e-7, {"angstrom", "\u00C5", "\u212B"}},
    {1e-6, {"nanometer", "nm", "nanometre"}},
    {1e-3, {"micrometer", "\u00B5m", "\u03BCm", "um", "micrometre", "micron", "microns"}},
    {1, {"millimeter", "mm", "millimetre"}},
    {10, {"centimeter", "cm"}},
    {25.4, {"inch", "in"}},
    {1000, {"meter", "m"}},
});

}  // namespace

double millimetres_in(const std::string& unit) {
  for (const Unit& each : kUnits) {
    if (!unit.empty() && std::ranges::count(each.names, unit) > 0) return each.millimetres;
  }
  throw InputError("its unit '" + unit + "' is no known length, such as micrometer");
}

std::string unit_name(double millimetres) {
  return std::string(std::ranges::find(kUnits, millimetres, &Unit::millimetres)->names.front());
}

}  // namespace tileseg
