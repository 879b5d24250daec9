#include <cerrno>

#include "files/in_parallel.h"
#include "files/json_file.h"
#include "formats/length_units.h"
#include "formats/zarr/ome_zarr.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using Kind = BoxedSamples::Kind;

struct Level {
  Shape shape;
  Spacing scale;
  Shape step{1, 1, 1};  ///< It takes every step-th voxel of the level before.
};

/// An axis is halved unless it is already twice as coarse as the finest, until a level fits a
/// chunk.
std::vector<Level> pyramid_of(const Level& finest, const Shape& chunk) {
  std::vector<Level> levels{finest};
  while (!std::ranges::equal(levels.back().shape, chunk, std::less_equal())) {
    Level next{levels.back().shape, levels.back().scale};
    double least = INFINITY;
    for (int axis = 0; axis < 3; ++axis) {
      if (next.shape[axis] > 1) least = std::min(least, next.scale[axis]);
    }
    for (int axis = 0; axis < 3; ++axis) {
      if (next.shape[axis] == 1 || next.scale[axis] >= 2 * least) continue;
      next.step[axis] = 2;
      next.shape[axis] = ceil_div(next.shape[axis], 2);
      next.scale[axis] *= 2;
    }
    levels.push_back(next);
  }
  return levels;
}

/// Reads a box of a level from the one before, an eighth at a time.
void read_coarser(const ZarrVolume& finer, const Shape& step, const Box& box,
                  std::span<float> values) {
  Shape part{};
  for (int axis = 0; axis < 3; ++axis) part[axis] = ceil_div(box.shape[axis], step[axis]);
  const Cells parts(box, part);
  std::vector<float> fine;
  for (int64_t index = 0; index < parts.count(); ++index) {
    const Box coarse = parts[index];
    Box source;
    for (int axis = 0; axis < 3; ++axis) {
      source.origin[axis] = coarse.origin[axis] * step[axis];
      source.shape[axis] = (coarse.shape[axis] - 1) * step[axis] + 1;
    }
    fine.resize(voxel_count(source.shape));
    finer.read(0, source, fine);
    for_each_shared_row(coarse, box, [&](int64_t in_part, int64_t target, int64_t length) {
      const int64_t row = in_part / length;
      const float* first = &fine[(row / coarse.shape[1] * step[0] * source.shape[1] +
                                  row % coarse.shape[1] * step[1]) *
                                 source.shape[2]];
      for (int64_t x = 0; x < length; ++x) values[target + x] = first[x * step[2]];
    });
  }
}

void write_json(const fs::path& file, const Json& json) {
  std::error_code reported_by_the_write;
  fs::create_directories(file.parent_path(), reported_by_the_write);
  std::ofstream stream(file, std::ios::binary);
  stream << text_of(json, 1, /*ascii=*/true) << '\n';
  stream.close();
  if (!stream) throw OutputError(std::generic_category().message(errno));
}

class StoreWriter {
 public:
  StoreWriter(const fs::path& path, const ImageLayout& layout, const BoxedSamples& samples)
      : path_(path),
        samples_(samples),
        grid_(layout.ome.value_or(OmeGrid::of(layout.frame))),
        chunk_(chunk_for(layout.shape, kBoxExponent)),
        has_channels_(samples.kind == Kind::kProbabilities),
        first_axis_(layout.shape[0] == 1 ? 1 : 0),
        levels_{{layout.shape, grid_.scale}} {
    if (!has_channels_) levels_ = pyramid_of(levels_.front(), chunk_);
  }

  void write() const {
    const float scale = has_channels_ ? kProbabilitySteps : 1;
    for (size_t level = 0; level < levels_.size(); ++level) {
      const ZarrVolume volume = volume_of(level);
      write_array_metadata(level, volume.metadata());
      for (int64_t channel = 0; channel < volume.channels(); ++channel) {
        if (level == 0 && samples_.begin_channel) samples_.begin_channel(channel);
        const Cells chunks({{}, volume.shape()}, volume.chunk());
        const auto write_chunk = [&](int64_t index) {
          const Box box = chunks[index];
          std::vector<float> values(voxel_count(box.shape));
          read(level, channel, box, values);
          // A chunk of the fill value is left out.
          const float largest_zero = samples_.kind == Kind::kImage ? 0 : 0.49F / scale;
          if (std::ranges::any_of(values,
                                  [&](float value) { return std::abs(value) > largest_zero; }))
            volume.write(channel, box.origin, box, values.data(), scale);
        };
        in_parallel(chunks.count(), write_chunk, kMostWritingThreads);
      }
    }
    // This comes last, since without it no program takes the folder for an image.
    write_group_metadata();
  }

 private:
  void read(size_t level, int64_t channel, const Box& box, std::span<float> values) const {
    if (level == 0) {
      samples_.read(channel, box, values);
    } else {
      read_coarser(volume_of(level - 1), levels_[level].step, box, values);
    }
  }

  /// Lists a value for each of the array's axes.
  template <class T>
  std::vector<T> by_axis(T for_channels, const std::array<T, 3>& for_space) const {
    std::vector<T> values(for_space.begin() + first_axis_, for_space.end());
    if (has_channels_) values.insert(values.begin(), std::move(for_channels));
    return values;
  }

  std::vector<std::string> axis_names() const { return by_axis<std::string>("c", {"z", "y", "x"}); }

  ZarrVolume volume_of(size_t level) const {
    const Shape& shape = levels_[level].shape;
    AxisRoles roles;
    for (size_t axis = 0; const size_t role : by_axis<size_t>(0, {1, 2, 3}))
      roles.at(role) = axis++;
    return {path_ / std::to_string(level),
            plain_metadata(by_axis<int64_t>(std::ssize(samples_.channel_names), shape),
                           by_axis<int64_t>(1, intersection({{}, chunk_}, {{}, shape}).shape),
                           samples_.type, grid_.is_zarr_2),
            roles};
  }

  void write_array_metadata(size_t level, const ArrayMetadata& array) const {
    const fs::path folder = path_ / std::to_string(level);
    const int64_t bytes = sample_bytes(samples_.type);
    const bool has_floats = samples_.type == SampleType::kFloat32;
    constexpr int kZstdLevel = 3;
    if (grid_.is_zarr_2) {
      write_json(
          folder / ".zarray",
          {{"zarr_format", 2},
           {"shape", array.shape},
           {"chunks", array.chunk},
           {"dtype", (bytes == 1 ? "|" : "<") + ((has_floats ? "f" : "u") + std::to_string(bytes))},
           {"compressor", {{"id", "zstd"}, {"level", kZstdLevel}}},
           {"fill_value", 0},
           {"order", "C"},
           {"filters", nullptr},
           {"dimension_separator", "/"}});
      return;
    }
    const auto named = [](const char* name, const Json& configuration) {
      return Json{{"name", name}, {"configuration", configuration}};
    };
    write_json(
        folder / "zarr.json",
        {{"zarr_format", 3},
         {"node_type", "array"},
         {"shape", array.shape},
         {"data_type", (has_floats ? "float" : "uint") + std::to_string(8 * bytes)},
         {"chunk_grid", named("regular", {{"chunk_shape", array.chunk}})},
         {"chunk_key_encoding", named("default", {{"separator", "/"}})},
         {"fill_value", 0},
         {"codecs", Json::array({named("bytes", {{"endian", "little"}}),
                                 named("zstd", {{"level", kZstdLevel}, {"checksum", true}})})},
         {"dimension_names", axis_names()},
         {"attributes", Json::object()}});
  }

  Json multiscale() const {
    Json json{{"axes", Json::array()}, {"datasets", Json::array()}};
    for (const std::string& name : axis_names()) {
      Json& axis = json["axes"].emplace_back(
          Json{{"name", name}, {"type", name == "c" ? "channel" : "space"}});
      if (name != "c" && grid_.millimetres > 0) axis["unit"] = unit_name(grid_.millimetres);
    }
    // Every level keeps the first voxel of the one before, so they all start at one place.
    const Json translation{{"type", "translation"},
                           {"translation", by_axis(0.0, grid_.translation)}};
    for (size_t level = 0; level < levels_.size(); ++level) {
      const Json scale{{"type", "scale"}, {"scale", by_axis(1.0, levels_[level].scale)}};
      json["datasets"].push_back(
          {{"path", std::to_string(level)},
           {"coordinateTransformations", Json::array({scale, translation})}});
    }
    json["type"] = "nearest";
    if (grid_.is_zarr_2) json["version"] = "0.4";
    return json;
  }

  Json image_label() const {
    Json json = Json::object();
    for (const auto& [value, name, colour] : samples_.labels) {
      json["colors"].push_back(
          {{"label-value", value}, {"rgba", {colour[0], colour[1], colour[2], 255}}});
      json["properties"].push_back({{"label-value", value}, {"name", name}});
    }
    if (grid_.is_zarr_2) json["version"] = "0.4";
    return json;
  }

  void write_group_metadata() const {
    Json ome{{"multiscales", Json::array({multiscale()})}};
    if (samples_.kind == Kind::kLabels) ome["image-label"] = image_label();
    if (!grid_.is_zarr_2) ome["version"] = "0.5";
    Json attributes = grid_.is_zarr_2 ? ome : Json{{"ome", ome}};
    if (has_channels_) {
      attributes["tileseg"] = {{"probability_steps", static_cast<int>(kProbabilitySteps)},
                               {"channels", samples_.channel_names}};
    }
    if (grid_.is_zarr_2) {
      write_json(path_ / ".zgroup", {{"zarr_format", 2}});
      write_json(path_ / ".zattrs", attributes);
    } else {
      write_json(path_ / "zarr.json",
                 {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", attributes}});
    }
  }

  const fs::path& path_;
  const BoxedSamples& samples_;
  OmeGrid grid_;
  Shape chunk_;
  bool has_channels_;
  int first_axis_;  ///< An image of one plane has no z axis.
  std::vector<Level> levels_;
};

}  // namespace

void write_zarr_boxes(const fs::path& path, const ImageLayout& layout,
                      const BoxedSamples& samples) {
  StoreWriter(path, layout, samples).write();
}

void write_zarr(const fs::path& path, const ImageLayout& layout, const StoredSamples& samples,
                const HeaderFields& /*fields*/) {
  write_zarr_boxes(path, layout, boxed(samples, layout.shape));
}

}  // namespace tileseg
