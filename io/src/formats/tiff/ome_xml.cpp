#include "formats/tiff/ome_xml.h"

#include <expat.h>

#include <charconv>
#include <cmath>
#include <memory>
#include <sstream>

#include "formats/length_units.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

class Attributes {
 public:
  explicit Attributes(const char** pairs) {
    for (; *pairs != nullptr; pairs += 2) values_[pairs[0]] = pairs[1];
  }

  std::string text(const std::string& name, const std::string& absent) const {
    return values_.contains(name) ? values_.at(name) : absent;
  }

  /// Anything but a number gives NaN.
  double number(const std::string& name, double absent) const {
    if (!values_.contains(name)) return absent;
    const std::string& digits = values_.at(name);
    double value = std::nan("");
    std::from_chars(digits.data(), digits.data() + digits.size(), value);
    return value;
  }

 private:
  std::map<std::string, std::string> values_;
};

/// The elements of the first image that place its pages.
struct Elements {
  int images = 0;
  std::optional<Attributes> pixels;
  std::vector<Attributes> page_runs;
};

void collect(void* target, const char* name, const char** attributes) {
  auto& elements = *static_cast<Elements*>(target);
  std::string_view local(name);
  local.remove_prefix(local.find(':') + 1);
  if (local == "Pixels" && ++elements.images == 1) elements.pixels.emplace(attributes);
  if (local == "TiffData" && elements.images == 1) elements.page_runs.emplace_back(attributes);
}

std::optional<OmeGrid> grid_of(const Attributes& pixels, bool has_depth) try {
  const auto unit_of = [&](char axis) {
    return millimetres_in(pixels.text(std::string("PhysicalSize") + axis + "Unit", "um"));
  };
  OmeGrid grid{.millimetres = unit_of('X')};
  for (int index = has_depth ? 0 : 1; index < 3; ++index) {
    const char axis = "ZYX"[index];
    grid.scale[index] =
        pixels.number(std::string("PhysicalSize") + axis, 0) * (unit_of(axis) / grid.millimetres);
    if (!std::isnormal(grid.scale[index]) || grid.scale[index] < 0) return std::nullopt;
  }
  return grid;
} catch (const InputError&) {
  return std::nullopt;  // "pixel" and "reference frame" are units too, but give no size.
}

}  // namespace

std::optional<OmePages> parse_ome_xml(const std::string& text, int64_t samples, int64_t pages) {
  if (text.find("<OME") == std::string::npos) return std::nullopt;
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate(nullptr),
                                                                       XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  Elements elements;
  XML_SetUserData(parser.get(), &elements);
  XML_SetStartElementHandler(parser.get(), collect);
  if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), 1) != XML_STATUS_OK ||
      !elements.pixels)
    return std::nullopt;

  const Attributes& pixels = *elements.pixels;
  const double planes = pixels.number("SizeZ", 1);
  const double channel_pages = pixels.number("SizeC", 1) / static_cast<double>(samples);
  const auto is_count = [](double number) { return number >= 1 && number == std::floor(number); };
  if (!is_count(planes) || !is_count(channel_pages) ||
      planes * channel_pages != static_cast<double>(pages) || pixels.number("SizeT", 1) != 1)
    return std::nullopt;
  const std::string order = pixels.text("DimensionOrder", "XYZCT");
  const OmePages found{std::llround(channel_pages), std::llround(planes),
                       order.find('C') < order.find('Z'), grid_of(pixels, planes > 1)};
  for (const Attributes& run : elements.page_runs) {
    const double channel = run.number("FirstC", 0);
    const double plane = run.number("FirstZ", 0);
    if (!is_count(channel + 1) || channel >= channel_pages || !is_count(plane + 1) ||
        plane >= planes ||
        static_cast<double>(found.page_of(std::llround(channel), std::llround(plane))) !=
            run.number("IFD", 0))
      return std::nullopt;
  }
  return found;
}

std::string ome_xml_for(const ImageLayout& layout, SampleType type) {
  const OmeGrid grid = layout.ome.value_or(OmeGrid::of(layout.frame));
  std::ostringstream xml;
  xml.imbue(std::locale::classic());
  xml.precision(15);
  xml << R"(<?xml version="1.0" encoding="UTF-8"?>)"
      << R"(<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0">)"
      << R"(<Pixels ID="Pixels:0" DimensionOrder="XYZCT" SizeC="1" SizeT="1" Type=")"
      << (type == SampleType::kFloat32 ? "float" : "uint" + std::to_string(8 * sample_bytes(type)))
      << '"';
  for (int axis = 0; axis < 3; ++axis) {
    xml << " Size" << "ZYX"[axis] << "=\"" << layout.shape[axis] << '"';
    // The schema's unit is the micrometre unless another is named.
    if (grid.millimetres > 0 && (axis > 0 || layout.shape[0] > 1))
      xml << " PhysicalSize" << "ZYX"[axis] << "=\"" << grid.scale[axis] * grid.millimetres * 1000
          << '"';
  }
  xml << R"(><Channel ID="Channel:0:0" SamplesPerPixel="1"/><TiffData/></Pixels></Image></OME>)";
  return xml.str();
}

}  // namespace tileseg
