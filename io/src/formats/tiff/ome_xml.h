// What the description of an OME-TIFF says about its pages.
#pragma once

#include <optional>
#include <string>

#include "formats/stored_image.h"

namespace tileseg {

struct OmePages {
  /// How many pages in the same place hold different channels. A page may hold several.
  int64_t channel_pages = 1;
  int64_t planes = 1;
  bool channels_vary_first = false;
  /// It is set if the description gives the voxels' size along every axis, in a known unit.
  std::optional<OmeGrid> grid;

  int64_t page_of(int64_t channel_page, int64_t plane) const {
    return channels_vary_first ? plane * channel_pages + channel_page
                               : channel_page * planes + plane;
  }
};

/// Returns nothing unless the text is OME-XML whose first image has one time point, and lies in
/// these pages in the order that it states.
std::optional<OmePages> parse_ome_xml(const std::string& text, int64_t samples, int64_t pages);

/// Returns the description of one channel with a page for each plane.
std::string ome_xml_for(const ImageLayout& layout, SampleType type);

}  // namespace tileseg
