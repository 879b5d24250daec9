#include "formats/zarr/array_metadata.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <numeric>

namespace tileseg {
namespace {

constexpr size_t kMostAxes = 5;
constexpr int64_t kLongestSide = int64_t{1} << 31U;
constexpr double kMostChunkBytes = 2e9;
constexpr double kMostChunksInShard = 1 << 22;

struct TypeName {
  SampleType type;
  std::string_view in_version_2;  ///< It follows the mark for the byte order.
  std::string_view in_version_3;
};

constexpr auto kTypes = std::to_array<TypeName>({
    {SampleType::kUint8, "b1", "bool"},
    {SampleType::kUint8, "u1", "uint8"},
    {SampleType::kInt8, "i1", "int8"},
    {SampleType::kUint16, "u2", "uint16"},
    {SampleType::kInt16, "i2", "int16"},
    {SampleType::kUint32, "u4", "uint32"},
    {SampleType::kInt32, "i4", "int32"},
    {SampleType::kUint64, "u8", "uint64"},
    {SampleType::kInt64, "i8", "int64"},
    {SampleType::kFloat16, "f2", "float16"},
    {SampleType::kFloat32, "f4", "float32"},
    {SampleType::kFloat64, "f8", "float64"},
});

SampleType type_named(const Field& field, std::string_view name,
                      std::string_view TypeName::* version) {
  const auto* found = std::ranges::find(kTypes, name, version);
  if (found == kTypes.end())
    field.fail("the type '" + field.text() + "' is not supported; save it with integers or floats");
  return found->type;
}

Sizes sizes_of(const std::vector<Field>& items) {
  Sizes sizes(items.size());
  std::ranges::transform(items, sizes.begin(),
                         [](const Field& item) { return item.integer(1, kLongestSide); });
  return sizes;
}

double product(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0,
                         [](double all, int64_t size) { return all * static_cast<double>(size); });
}

float fill_value(const std::optional<Field>& field, SampleType type) {
  if (!field) return 0;
  if (field->is_flag()) return field->flag() ? 1 : 0;
  if (!field->is_text()) return static_cast<float>(field->number());
  const std::string text = field->text();
  if (text == "NaN" || text == "Infinity" || text == "-Infinity") return NAN;
  uint64_t bits = 0;
  const char* end = text.data() + text.size();
  if (!text.starts_with("0x") || std::from_chars(text.data() + 2, end, bits, 16).ptr != end)
    field->fail("expected a number");
  float value = 0;
  decode_samples(std::bit_cast<std::array<char, 8>>(bits).data(), {type}, {&value, 1});
  return value;
}

Codec codec_named(const Field& name) {
  const std::string text = name.class_name();  // zarr-python puts "numcodecs." before some.
  if (text == "blosc") return Codec::kBlosc;
  if (text == "zstd") return Codec::kZstd;
  if (text == "gzip" || text == "zlib") return Codec::kDeflate;
  if (name.text() == "crc32c") return Codec::kCrc32c;
  name.fail("the codec '" + name.text() + "' is not supported; save it with blosc, zstd or gzip");
}

char separator_in(const std::optional<Field>& field, char usual) {
  if (!field) return usual;
  if (field->text() != "." && field->text() != "/") field->fail("expected . or /");
  return field->text().front();
}

void read_version_2(const Field& json, ArrayMetadata& array) {
  array.file = array.chunk = sizes_of(json["chunks"].items(array.shape.size()));
  const std::string type = json["dtype"].text();
  array.coding = {
      type_named(json["dtype"], type.substr(type.empty() ? 0 : 1), &TypeName::in_version_2),
      type.starts_with('>')};
  if (json["order"].text() == "F") std::ranges::reverse(array.order);
  if (const auto compressor = json.find("compressor"))
    array.codecs = {codec_named((*compressor)["id"])};
  if (const auto filters = json.find("filters"); filters && !filters->items().empty())
    filters->fail("the filter '" + filters->items()[0]["id"].text() + "' is not supported");
  array.separator = separator_in(json.find("dimension_separator"), '.');
}

/// A codec is an object, or only its name.
Field name_of(const Field& codec) { return codec.is_text() ? codec : codec["name"]; }

std::optional<Field> setting_of(const Field& codec, const std::string& key) {
  const auto configuration = codec.is_text() ? std::nullopt : codec.find("configuration");
  return configuration ? configuration->find(key) : std::nullopt;
}

void transpose(const Field& order, ArrayMetadata& array) {
  const std::vector<size_t> before = array.order;
  std::ranges::transform(order.items(before.size()), array.order.begin(), [&](const Field& axis) {
    return before[axis.integer(0, std::ssize(before) - 1)];
  });
  if (!std::ranges::is_permutation(before, array.order)) order.fail("expected each axis once");
}

/// Reads transpositions, then "bytes", and then the codecs that pack those bytes.
void read_codecs(const Field& list, ArrayMetadata& array) {
  bool has_bytes = false;
  for (const Field& codec : list.items()) {
    const std::string name = name_of(codec).text();
    if (name == "transpose" && !has_bytes) {
      transpose(codec["configuration"]["order"], array);
    } else if (name == "bytes" && !has_bytes) {
      const auto endian = setting_of(codec, "endian");
      array.coding.swap_bytes = endian && endian->text() == "big";
      has_bytes = true;
    } else {
      array.codecs.push_back(codec_named(name_of(codec)));
      if (!has_bytes) codec.fail("expected the codec 'bytes' before this one");
    }
  }
  if (!has_bytes) list.fail("expected the codec 'bytes'");
}

void read_shards(const Field& settings, ArrayMetadata& array) {
  array.has_shards = true;
  array.chunk = sizes_of(settings["chunk_shape"].items(array.shape.size()));
  for (size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.file[axis] % array.chunk[axis] != 0)
      settings["chunk_shape"].fail("the chunks must fill their shard");
  }
  if (product(array.file) / product(array.chunk) > kMostChunksInShard)
    settings["chunk_shape"].fail("a shard may have 4 million chunks at most");
  read_codecs(settings["codecs"], array);
  ArrayMetadata index;
  read_codecs(settings["index_codecs"], index);
  if (index.coding.swap_bytes ||
      std::ranges::count(index.codecs, Codec::kCrc32c) < std::ssize(index.codecs))
    settings["index_codecs"].fail(
        "only little-endian bytes, with or without crc32c, are supported");
  array.index_codecs = index.codecs;
  const auto location = settings.find("index_location");
  array.index_is_first = location && location->text() == "start";
}

void read_version_3(const Field& json, ArrayMetadata& array) {
  const Field grid = json["chunk_grid"];
  if (grid["name"].text() != "regular") grid["name"].fail("only a regular grid is supported");
  array.file = array.chunk =
      sizes_of(grid["configuration"]["chunk_shape"].items(array.shape.size()));
  const Field type = json["data_type"];
  array.coding.type = type_named(type, type.text(), &TypeName::in_version_3);
  const Field keys = json["chunk_key_encoding"];
  const bool has_prefix = name_of(keys).text() == "default";
  if (!has_prefix && name_of(keys).text() != "v2") keys.fail("expected default or v2");
  array.prefix = has_prefix ? "c" : "";
  array.separator = separator_in(setting_of(keys, "separator"), has_prefix ? '/' : '.');
  if (const auto others = json.find("storage_transformers"); others && !others->items().empty())
    others->fail("storage transformers are not supported");
  const std::vector<Field> codecs = json["codecs"].items();
  if (codecs.size() == 1 && name_of(codecs[0]).text() == "sharding_indexed") {
    read_shards(codecs[0]["configuration"], array);
  } else {
    read_codecs(json["codecs"], array);
  }
  if (const auto names = json.find("dimension_names")) {
    for (const Field& name : names->items(array.shape.size()))
      array.axis_names.push_back(name.is_null() ? "" : name.text());
  }
}

std::vector<size_t> in_rows(size_t axes) {
  std::vector<size_t> order(axes);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace

int64_t ArrayMetadata::chunk_bytes() const {
  return static_cast<int64_t>(product(chunk)) * sample_bytes(coding.type);
}

ArrayMetadata parse_array_metadata(const Field& json) {
  ArrayMetadata array{.shape = sizes_of(json["shape"].items())};
  if (array.shape.size() < 2 || array.shape.size() > kMostAxes)
    json["shape"].fail("an image has from 2 to 5 axes");
  array.order = in_rows(array.shape.size());
  if (json["zarr_format"].integer(2, 3) == 2) {
    read_version_2(json, array);
  } else {
    read_version_3(json, array);
  }
  if (product(array.chunk) * static_cast<double>(sample_bytes(array.coding.type)) > kMostChunkBytes)
    json.fail("a chunk may have 2 GB at most; save it with smaller ones");
  array.fill = fill_value(json.find("fill_value"), array.coding.type);
  return array;
}

ArrayMetadata plain_metadata(const Sizes& shape, const Sizes& chunk, SampleType type,
                             bool is_version_2) {
  return {shape,  chunk, chunk,          in_rows(shape.size()),
          {type}, 0,     {Codec::kZstd}, is_version_2 ? "" : "c"};
}

}  // namespace tileseg
