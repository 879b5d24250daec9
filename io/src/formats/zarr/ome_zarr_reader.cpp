#include <cmath>

#include "files/paths.h"
#include "formats/length_units.h"
#include "formats/zarr/ome_zarr.h"

namespace tileseg {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRoleNames = "czyx";

Field json_file(const fs::path& file) {
  return Field::parse(read_json_text(file), file.filename());
}

/// A group or an array, in either version of Zarr.
struct Node {
  explicit Node(fs::path place) : folder(std::move(place)) {
    if (const fs::path file = folder / "zarr.json"; is_file(file)) {
      const Field json = json_file(file);
      if (json["node_type"].text() == "array") array = json;
      attributes = json.find("attributes");
      attributes_file = file;
    } else {
      if (is_file(folder / ".zarray")) array = json_file(folder / ".zarray");
      attributes_file = folder / ".zattrs";
      if (is_file(attributes_file)) attributes = json_file(attributes_file);
    }
  }

  /// Version 0.5 keeps OME's keys one level further down.
  std::optional<Field> ome(const std::string& key) const {
    if (!attributes) return std::nullopt;
    return attributes->find("ome").value_or(*attributes).find(key);
  }

  fs::path folder;
  std::optional<Field> array;
  std::optional<Field> attributes;
  fs::path attributes_file;
};

struct Axis {
  std::string name;
  std::string type;
  std::string unit;
  double scale = 1;
  double translation = 0;
};

fs::path folder_of(const Node& group, const Field& dataset) {
  const fs::path path = fs::path(dataset["path"].text()).lexically_normal();
  if (path.empty() || path.is_absolute() || *path.begin() == "..")
    dataset["path"].fail("expected a path within the image's group");
  return group.folder / path;
}

/// Returns the first of a group's multiscales, which is its image.
std::optional<Field> multiscale_of(const Node& group) {
  const auto all = group.ome("multiscales");
  if (!all || all->items().empty()) return std::nullopt;
  Field first = all->items().front();
  const auto version = first.find("version") ? first.find("version") : group.ome("version");
  if (version && version->text() != "0.4" && version->text() != "0.5")
    version->fail("OME-Zarr " + version->text() + " is not supported; save it as 0.4 or 0.5");
  return first;
}

/// bioformats2raw puts each series of a file into a numbered group.
bool has_one_series(const Node& group) {
  return group.ome("bioformats2raw.layout") && !is_present(group.folder / "1");
}

/// Returns the group that has the image at `node`, or one of whose levels `node` is.
std::optional<Node> image_group_of(const Node& node) {
  if (multiscale_of(node)) return node;
  if (!node.array) {
    if (has_one_series(node)) {
      if (Node only(node.folder / "0"); multiscale_of(only)) return only;
    }
    throw InputError(
        "it holds no OME-Zarr image of its own, since it has no 'multiscales'; it may be "
        "unfinished, or a plate or collection, of which you can name one image's folder");
  }
  constexpr int kDeepestLevel = 3;
  fs::path folder = real_path(node.folder).parent_path();
  for (int depth = 0; depth < kDeepestLevel && is_store(folder.parent_path()); ++depth) {
    folder = folder.parent_path();
    if (Node group(folder); multiscale_of(group)) return group;
  }
  return std::nullopt;
}

void apply_transformations(const Field& owner, std::vector<Axis>& axes) {
  const auto list = owner.find("coordinateTransformations");
  for (const Field& each : list ? list->items() : std::vector<Field>()) {
    const std::string type = each["type"].text();
    if (type == "identity") continue;
    if (type != "scale" && type != "translation")
      each["type"].fail("expected scale or translation");
    for (size_t index = 0; const Field& item : each[type].items(axes.size())) {
      Axis& axis = axes[index++];
      if (type == "translation") axis.translation += item.number();
      if (type == "scale") {
        axis.scale *= item.number();
        axis.translation *= item.number();
      }
    }
  }
}

std::vector<Axis> stated_axes(const Field& multiscale, const Field& dataset, size_t count) {
  std::vector<Axis> axes;
  for (const Field& axis : multiscale["axes"].items(count)) {
    const auto text = [&](const char* key) {
      const auto field = axis.find(key);
      return field ? field->text() : "";
    };
    axes.push_back({lower_case(text("name")), text("type"), text("unit")});
  }
  apply_transformations(dataset, axes);
  apply_transformations(multiscale, axes);
  return axes;
}

/// The axes of a plain array are known by their names, or are spatial if there are two or three.
std::vector<Axis> plain_axes(const ArrayMetadata& array) {
  std::vector<Axis> axes;
  axes.reserve(array.shape.size());
  for (const std::string& name : array.axis_names) axes.push_back({lower_case(name), ""});
  if (axes.empty() && array.shape.size() > 3)
    throw InputError("it is a plain array whose axes have no names; save it as OME-Zarr");
  axes.resize(array.shape.size(), {"", "space"});
  return axes;
}

AxisRoles roles_of(const std::vector<Axis>& axes, const Sizes& shape) {
  AxisRoles roles;
  std::vector<size_t> spatial;
  for (size_t index = 0; index < axes.size(); ++index) {
    const Axis& axis = axes[index];
    const size_t role = axis.name.size() == 1 ? kRoleNames.find(axis.name) : std::string::npos;
    if (axis.type == "space" || (axis.type.empty() && role >= 1 && role <= 3)) {
      spatial.push_back(index);
    } else if (!roles[0] && (axis.type == "channel" || (axis.type.empty() && role == 0))) {
      roles[0] = index;
    } else if (shape[index] > 1) {
      throw InputError("its axis '" + axis.name + "' has " + std::to_string(shape[index]) +
                       " entries, but only space and channels can be segmented; save one of them");
    }
  }
  if (spatial.size() != 2 && spatial.size() != 3)
    throw InputError("it has " + std::to_string(spatial.size()) +
                     " spatial axes, but 2 or 3 are needed");
  // Axes count by their names if those are z, y and x in any order, and otherwise by their order.
  const auto is_zyx = [&](size_t index) {
    return axes[index].name.size() == 1 && axes[index].name >= "x";
  };
  if (std::ranges::all_of(spatial, is_zyx))
    std::ranges::stable_sort(spatial, std::greater(),
                             [&](size_t index) { return axes[index].name; });
  std::ranges::copy(spatial, roles.end() - std::ssize(spatial));
  return roles;
}

OmeGrid grid_of(const std::vector<Axis>& axes, const AxisRoles& roles, const Shape& shape) {
  OmeGrid grid;
  const std::string& unit = axes[roles[3].value_or(0)].unit;
  if (!unit.empty()) grid.millimetres = millimetres_in(unit);
  for (int index = 0; index < 3; ++index) {
    const std::optional<size_t>& role = roles.at(index + 1);
    if (!role || (index == 0 && shape[0] == 1)) continue;
    const Axis& axis = axes[*role];
    if (axis.unit.empty() != unit.empty())
      throw InputError("only some of its spatial axes have a unit; give each of them one");
    const double factor = axis.unit == unit ? 1 : millimetres_in(axis.unit) / grid.millimetres;
    grid.scale[index] = axis.scale * factor;
    grid.translation[index] = axis.translation * factor;
    if (!std::isnormal(grid.scale[index]) || grid.scale[index] < 0 ||
        !std::isfinite(grid.translation[index]))
      throw InputError("its scale along '" + axis.name + "' must be a positive number");
  }
  return grid;
}

/// Returns the level that is asked for, or whose array `node` is. A group stands for its first.
std::optional<Field> dataset_of(const Node& group, const Field& multiscale, const Node& node,
                                std::optional<int> level) {
  const std::vector<Field> datasets = multiscale["datasets"].items();
  if (level.value_or(0) >= std::ssize(datasets)) {
    throw InputError("it has " + counted(datasets.size(), "level") +
                     ", which count from 0, so there is no level " +
                     std::to_string(level.value_or(0)));
  }
  if (!node.array) return datasets[level.value_or(0)];
  const auto own = std::ranges::find(datasets, real_path(node.folder), [&](const Field& dataset) {
    return real_path(folder_of(group, dataset));
  });
  if (own == datasets.end()) return std::nullopt;
  if (level && *level != own - datasets.begin())
    throw InputError("it is level " + std::to_string(own - datasets.begin()) +
                     ", but `level` names another");
  return *own;
}

VolumeSource source_of(const ZarrImage& image) {
  const auto read = [volume = image.volume](const Box& box, std::span<float> values) {
    volume.read(0, box, values);
  };
  const ZarrVolume& volume = image.volume;
  return {volume.channels(), volume.shape(),       {1, 1, 1}, read,
          volume.chunk(),    volume.buffer_bytes()};
}

}  // namespace

ZarrImage open_zarr_image(const fs::path& path, std::optional<int> level) try {
  const Node node(path);
  const std::optional<Node> group = image_group_of(node);
  const std::optional<Field> multiscale = group ? multiscale_of(*group) : std::nullopt;
  const std::optional<Field> dataset =
      group && multiscale ? dataset_of(*group, *multiscale, node, level) : std::nullopt;
  const bool is_level = group && multiscale && dataset;
  if (!is_level && level.value_or(0) > 0)
    throw InputError("it is a plain array, which has no `level`");
  const Node array = is_level && !node.array ? Node(folder_of(*group, *dataset)) : node;
  if (!array.array) throw InputError("its level " + array.folder.string() + " is no Zarr array");

  const ArrayMetadata metadata = parse_array_metadata(*array.array);
  const std::vector<Axis> axes =
      is_level ? stated_axes(*multiscale, *dataset, metadata.shape.size()) : plain_axes(metadata);
  const AxisRoles roles = roles_of(axes, metadata.shape);
  const ZarrVolume volume(array.folder, metadata, roles);
  ZarrImage image{array.folder, is_level ? group->attributes_file : fs::path(), volume,
                  grid_of(axes, roles, volume.shape())};
  image.grid.is_zarr_2 = array.attributes_file.filename() == ".zattrs";
  if (is_level) {
    const Field first = (*multiscale)["datasets"].items().front();
    const OmeGrid finest =
        grid_of(stated_axes(*multiscale, first, axes.size()), roles, volume.shape());
    std::ranges::transform(image.grid.scale, finest.scale, image.grid.coarsening.begin(),
                           std::divides());
  }
  if (is_level && group->attributes) {
    if (const auto ours = group->attributes->find("tileseg"))
      image.probability_steps = (*ours)["probability_steps"].number();
  }
  return image;
} catch (const ModelError& error) {
  throw InputError(error.what());
}

fs::path image_around(const fs::path& path) try {
  const fs::path group = open_zarr_image(path).attributes.parent_path();
  if (group.empty()) return path;
  fs::path image = (path / "").lexically_normal().parent_path();
  for (fs::path above = image; above.has_relative_path(); above = above.parent_path()) {
    if (real_path(above) == real_path(group)) image = above;
  }
  const bool is_only_series = image.filename() == "0" && is_store(image.parent_path()) &&
                              has_one_series(Node(image.parent_path()));
  return is_only_series ? image.parent_path() : image;
} catch (const Error&) {
  return path;  // Reading it says what is wrong.
}

StoredImage read_zarr(const fs::path& path, const ReadOptions& options) {
  const ZarrImage zarr = open_zarr_image(path);
  const Shape shape = zarr.volume.shape();
  StoredImage image{.layout = {.shape = shape, .frame = zarr.grid.frame(shape), .ome = zarr.grid},
                    .channels = zarr.volume.channels(),
                    .has_orientation = false};
  image.is_read_by_boxes = true;
  const bool wants_voxels = image.allocate(options.extent);
  image.buffer_bytes_per_value =
      ceil_div(zarr.volume.buffer_bytes(), image.channels * voxel_count(shape));
  if (wants_voxels) zarr.volume.read(0, {{}, shape}, image.voxels);
  return image;
}

VolumeSource open_zarr(const fs::path& path) { return source_of(open_zarr_image(path)); }

}  // namespace tileseg
