#include "outputs/preview.h"

#include <cmath>
#include <map>

#include "files/json_file.h"
#include "files/text.h"
#include "labels/label_counts.h"
#include "outputs/canvas.h"
#include "outputs/mask_description.h"
#include "outputs/preview_planes.h"

namespace tileseg {
namespace {

constexpr Colour kBackground{24, 24, 27};
constexpr Colour kText{228, 228, 231};
constexpr Colour kFaintText{161, 161, 170};
constexpr int kMargin = 12;
constexpr int kLine = Font::kLineHeight;
// The planes share one scale, the largest at which they fit this side by side.
constexpr double kMostWidth = 1320;
constexpr double kMostHeight = 720;
constexpr int kRoomForTitle = 190;
constexpr double kFillOpacity = 0.3;
/// With more labels than this, colours alone are too alike, so the planes show numbers too.
constexpr size_t kMostLabelsByColour = 8;

/// The values that become black and white.
struct Window {
  float low = 0;
  float high = 1;
};

/// Reorders `values`, which must not be empty.
Window between_quantiles(std::vector<float>& values, double tail) {
  const auto quantile = [&](double share) {
    const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
    std::ranges::nth_element(values, at);
    return *at;
  };
  return {quantile(tail), quantile(1 - tail)};
}

/// A scan as it is shown: its first channel in grey, or a picture's three in colour.
class Backdrop {
 public:
  Backdrop(const Scan& scan, const LabelMap& labels, const Dataset& dataset,
           const std::vector<PreviewPlane>& planes)
      : image_(scan.image),
        channels_(
            image_.channels >= 3 && scan.geometry->reader == ImageReader::kNaturalImage2D ? 3 : 1) {
    std::vector<float> shown;
    std::vector<float> labelled;
    for (const PreviewPlane& plane : planes) {
      constexpr int64_t kEnoughSamples = 1'000'000;
      const int64_t size = plane.across.size * plane.down.size;
      for (int64_t i = 0; i < size; i += 1 + size / kEnoughSamples) {
        const int64_t voxel = plane.voxel(i % plane.across.size, i / plane.across.size);
        for (int channel = 0; channel < channels_; ++channel)
          shown.push_back(value(channel, voxel));
        if (labels.voxels[voxel] != 0) labelled.push_back(value(0, voxel));
      }
    }
    const Window range = between_quantiles(shown, 0);
    window_ = between_quantiles(shown, 0.005);
    if (channels_ == 3 && range.low >= 0 && range.high > 1 && range.high <= 255) {
      window_ = {0, 255};
    } else if (is_ct(dataset) && range.low < kSoftTissue.low) {
      // Widened if a quarter of the labelled voxels are lung or bone; some bowel gas is not enough.
      window_ = labelled.empty() ? kSoftTissue : between_quantiles(labelled, 0.25);
      window_ = {std::min(window_.low, kSoftTissue.low), std::max(window_.high, kSoftTissue.high)};
    } else if (window_.low == window_.high) {
      window_ = range;
    }
  }

  /// At a place in voxels from the plane's top left edge, interpolated linearly; from 0 to 1.
  std::array<double, 3> at(const PreviewPlane& plane, double x, double y) const {
    const auto [left, right, rightness] = neighbours(x, plane.across.size);
    const auto [above, below, lowness] = neighbours(y, plane.down.size);
    const double span = window_.high > window_.low ? double{window_.high} - window_.low : 1;
    std::array<double, 3> shades{};
    for (int channel = 0; channel < channels_; ++channel) {
      const auto along = [&](int64_t row) {
        return std::lerp(double{value(channel, plane.voxel(left, row))},
                         double{value(channel, plane.voxel(right, row))}, rightness);
      };
      const double mixed = std::lerp(along(above), along(below), lowness);
      std::fill(shades.begin() + channel, shades.end(),
                std::clamp((mixed - window_.low) / span, 0.0, 1.0));
    }
    return shades;
  }

 private:
  static constexpr Window kSoftTissue{-160, 240};  // Hounsfield units

  /// By nnU-Net's rule, the channel's name.
  static bool is_ct(const Dataset& dataset) {
    return !dataset.channel_names.empty() && lower_case(dataset.channel_names.front()) == "ct";
  }

  struct Neighbours {
    int64_t first;
    int64_t second;
    double share_of_second;
  };

  static Neighbours neighbours(double place, int64_t size) {
    const double centred = std::clamp(place - 0.5, 0.0, static_cast<double>(size - 1));
    const auto first = static_cast<int64_t>(centred);
    return {first, std::min(first + 1, size - 1), centred - static_cast<double>(first)};
  }

  float value(int channel, int64_t voxel) const {
    return image_.channels == 0 ? 0 : image_.voxels[channel * voxel_count(image_.shape) + voxel];
  }

  const Image& image_;
  int channels_;
  Window window_;
};

/// A plane's place on the canvas.
struct Panel {
  PreviewPlane plane;
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  /// Voxels for each pixel.
  double step_across() const { return static_cast<double>(plane.across.size) / width; }
  double step_down() const { return static_cast<double>(plane.down.size) / height; }

  /// Returns the label at a pixel of the panel. Beyond its edges, that is the nearest pixel's.
  uint16_t label_at(const LabelMap& labels, int column, int row) const {
    return labels.voxels[plane.voxel(
        static_cast<int64_t>((std::clamp(column, 0, width - 1) + 0.5) * step_across()),
        static_cast<int64_t>((std::clamp(row, 0, height - 1) + 0.5) * step_down()))];
  }
};

/// Such as "axial 64 of 127".
std::string title_of(const PreviewPlane& plane) {
  if (plane.slices == 1) return plane.title;
  return plane.title + " " + std::to_string(plane.slice) + " of " + std::to_string(plane.slices);
}

/// In a row below the case's name, with room for a title and an orientation letter above and to the
/// left of each.
std::vector<Panel> lay_out(const std::vector<PreviewPlane>& planes) {
  double across = 0;
  double down = 0;
  for (const PreviewPlane& plane : planes) {
    across += plane.across.length();
    down = std::max(down, plane.down.length());
  }
  const double scale = std::min(kMostWidth / across, kMostHeight / down);
  const auto pixels = [&](double length) {
    return std::max(1, static_cast<int>(std::lround(length * scale)));
  };
  std::vector<Panel> panels;
  int x = kMargin;
  for (const PreviewPlane& plane : planes) {
    if (!plane.left.empty()) x += kMargin + 4;
    const int height = pixels(plane.down.length());
    const int top = kMargin + (plane.title.empty() ? 1 : 2) * kLine + (pixels(down) - height) / 2;
    panels.push_back({plane, x, top, pixels(plane.across.length()), height});
    x += std::max(panels.back().width, kRoomForTitle) + kMargin;
  }
  return panels;
}

/// Where a pixel covers several voxels, it is their mean.
Colour backdrop_pixel(const Panel& panel, const Backdrop& backdrop, int x, int y) {
  const auto samples = [](double step) { return static_cast<int>(std::min(std::ceil(step), 4.0)); };
  const int columns = samples(panel.step_across());
  const int rows = samples(panel.step_down());
  std::array<double, 3> sums{};
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      const auto shades =
          backdrop.at(panel.plane, (x + (column + 0.5) / columns) * panel.step_across(),
                      (y + (row + 0.5) / rows) * panel.step_down());
      std::ranges::transform(sums, shades, sums.begin(), std::plus());
    }
  }
  Colour colour{};
  std::ranges::transform(sums, colour.begin(), [&](double sum) {
    return static_cast<uint8_t>(std::lround(255 * sum / (rows * columns)));
  });
  return colour;
}

void draw_panel(Canvas& canvas, const Font& font, const Panel& panel, const Backdrop& backdrop,
                const LabelMap& labels) {
  const PreviewPlane& plane = panel.plane;
  const auto label_at = [&](int x, int y) { return panel.label_at(labels, x, y); };
  for (int y = 0; y < panel.height; ++y) {
    for (int x = 0; x < panel.width; ++x) {
      canvas.blend(panel.x + x, panel.y + y, backdrop_pixel(panel, backdrop, x, y));
      const uint16_t label = label_at(x, y);
      if (label == 0) continue;
      const bool inside = label_at(x - 1, y) == label && label_at(x + 1, y) == label &&
                          label_at(x, y - 1) == label && label_at(x, y + 1) == label;
      canvas.blend(panel.x + x, panel.y + y, label_colour(label), inside ? kFillOpacity : 1);
    }
  }
  font.draw(canvas, panel.x, panel.y - kLine, title_of(plane), kFaintText);
  const int beyond_title = font.width(title_of(plane)) + kMargin;
  font.draw(canvas, panel.x + std::max((panel.width - font.width(plane.top)) / 2, beyond_title),
            panel.y - kLine, plane.top, kText);
  font.draw(canvas, panel.x - font.width(plane.left) - 4, panel.y + (panel.height - kLine) / 2,
            plane.left, kText);
}

/// Writes each label's value at the centre of the largest square that it fills, if there is room.
void draw_numbers(Canvas& canvas, const Font& font, const Panel& panel, const LabelMap& labels) {
  constexpr int kSmallestSide = 10;
  struct Square {
    int side = 0;
    int right = 0;
    int bottom = 0;
  };
  std::map<uint16_t, Square> largest;
  std::vector<int> above(panel.width + 1);
  std::vector<int> sides(panel.width + 1);
  for (int y = 0; y < panel.height; ++y, std::swap(above, sides)) {
    for (int x = 0; x < panel.width; ++x) {
      const uint16_t label = panel.label_at(labels, x, y);
      const bool grows = panel.label_at(labels, x - 1, y) == label &&
                         panel.label_at(labels, x, y - 1) == label &&
                         panel.label_at(labels, x - 1, y - 1) == label;
      const int side = sides[x + 1] =
          1 + (grows ? std::min({sides[x], above[x], above[x + 1]}) : 0);
      if (label != 0 && side >= kSmallestSide && side > largest[label].side)
        largest[label] = {side, x, y};
    }
  }
  for (const auto& [label, square] : largest) {
    const std::string number = std::to_string(label);
    const int x = panel.x + square.right - (square.side + font.width(number)) / 2 + 1;
    const int y = panel.y + square.bottom - (square.side + kLine) / 2 + 1;
    font.draw(canvas, x + 1, y + 1, number, kBackground);
    font.draw(canvas, x, y, number, kText);
  }
}

/// The labels that occur anywhere in the mask, in columns.
class Legend {
 public:
  Legend(const Font& font, const LabelMap& labels, const Dataset& dataset) : font_(font) {
    constexpr size_t kMostEntries = 200;
    constexpr int kWidestName = 260;
    const std::vector<uint16_t> values = foreground_values(labels);
    for (const uint16_t value : std::span(values).first(std::min(values.size(), kMostEntries))) {
      entries_.emplace_back(value, std::to_string(value) + "  " +
                                       font.shortened(dataset.name_of_value(value), kWidestName));
    }
    needs_numbers_ = values.size() > kMostLabelsByColour;
    if (values.empty()) entries_.emplace_back(0, "The mask is empty.");
    if (values.size() > kMostEntries) {
      entries_.emplace_back(0, "and " + std::to_string(values.size() - kMostEntries) + " more");
    }
    for (const auto& entry : entries_) {
      column_width_ = std::max(column_width_, kLine + font.width(entry.second) + 2 * kMargin);
    }
  }

  bool needs_numbers() const { return needs_numbers_; }

  /// Enough that a long legend does not dwarf narrow planes.
  int least_width() const { return column_width_ * static_cast<int>(1 + entries_.size() / 30); }

  int rows(int width) const {
    const int columns = width / column_width_;
    return (static_cast<int>(entries_.size()) + columns - 1) / columns;
  }

  void draw(Canvas& canvas, int left, int top, int width) const {
    constexpr int kSwatch = 14;
    for (int i = 0; i < std::ssize(entries_); ++i) {
      const auto& [value, name] = entries_[i];
      const int x = left + i / rows(width) * column_width_;
      const int y = top + i % rows(width) * kLine;
      if (value != 0)
        canvas.fill(x, y + (kLine - kSwatch) / 2, kSwatch, kSwatch, label_colour(value));
      font_.draw(canvas, value == 0 ? x : x + kLine, y, name, kText);
    }
  }

 private:
  const Font& font_;
  std::vector<std::pair<uint16_t, std::string>> entries_;  ///< A value of 0 has no swatch.
  int column_width_ = 0;
  bool needs_numbers_ = false;
};

}  // namespace

void stage_preview(StagedFiles& files, const std::filesystem::path& file, const Scan& scan,
                   const LabelMap& labels, const Dataset& dataset, const std::string& name) {
  require_scan_under(labels, scan.image, file);
  const std::vector<PreviewPlane> planes = choose_planes(scan, labels);
  const std::vector<Panel> panels = lay_out(planes);
  const Backdrop backdrop(scan, labels, dataset, planes);
  const Font font;
  const Legend legend(font, labels, dataset);

  const int left = panels.front().x;
  const int width = std::max(panels.back().x + std::max(panels.back().width, kRoomForTitle) - left,
                             legend.least_width());
  int legend_top = 0;
  for (const Panel& panel : panels)
    legend_top = std::max(legend_top, panel.y + panel.height + kMargin);
  Canvas canvas(left + width + kMargin, legend_top + legend.rows(width) * kLine + kMargin,
                kBackground);
  font.draw(canvas, left, kMargin / 2, font.shortened(as_in_json(name), width), kText);
  for (const Panel& panel : panels) {
    draw_panel(canvas, font, panel, backdrop, labels);
    if (legend.needs_numbers()) draw_numbers(canvas, font, panel, labels);
  }
  legend.draw(canvas, left, legend_top, width);
  files.write(file, [&](const std::filesystem::path& staged) { canvas.write_png(staged); });
}

std::unique_ptr<const Output> preview_output() {
  return std::make_unique<MaskDescription>(
      preview_file(), [](StagedFiles& files, const auto& file, const CaseData& data) {
        stage_preview(files, file, data.scan, data.mask, data.dataset, data.name);
      });
}

}  // namespace tileseg
