#include "pickle_file.h"

#include <map>

#include "model_files.h"
#include "tileseg/errors.h"

namespace tileseg {
namespace {

using Kind = PickleValue::Kind;

constexpr int64_t kLargestFile = int64_t{256} << 20U;
// The memo lets a few bytes stand for endless lists.
constexpr size_t kMostValues = 100'000;

template <class T>
std::vector<double> decode(std::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
  return {values.begin(), values.end()};
}

/// An empty value if there is no such item.
const PickleValue& item(const PickleValue* parent, size_t index) {
  static const PickleValue absent;
  return parent != nullptr && index < parent->items.size() ? *parent->items[index] : absent;
}

/// Empty unless the type is a little-endian integer or float.
std::vector<double> decode_numpy(const PickleValue& type, const PickleValue& bytes) {
  static const std::map<std::string_view, std::vector<double> (*)(std::string_view)> decoders{
      {"i1", decode<int8_t>},   {"u1", decode<uint8_t>},  {"i2", decode<int16_t>},
      {"u2", decode<uint16_t>}, {"i4", decode<int32_t>},  {"u4", decode<uint32_t>},
      {"i8", decode<int64_t>},  {"u8", decode<uint64_t>}, {"f4", decode<float>},
      {"f8", decode<double>}};
  const auto decoder = decoders.find(item(&type, 0).text);
  if (decoder == decoders.end() || item(type.state, 1).text == ">" || bytes.kind != Kind::kText ||
      bytes.text.size() > kMostValues * sizeof(double)) {
    return {};
  }
  return decoder->second(bytes.text);
}

std::vector<double> row_by_row(const std::vector<double>& values, const PickleValue& shape,
                               bool column_major) {
  if (!column_major || shape.items.size() < 2) return values;
  const int64_t rows = item(&shape, 0).integer;
  if (shape.items.size() > 2 || rows <= 0 || std::ssize(values) % rows != 0) return {};
  const int64_t columns = std::ssize(values) / rows;
  std::vector<double> turned(values.size());
  for (int64_t i = 0; i < rows * columns; ++i) turned[i % rows * columns + i / rows] = values[i];
  return turned;
}

/// Empty unless `call` makes a NumPy scalar or array.
std::vector<double> numpy_values(const PickleValue& call) {
  if (call.kind != Kind::kCall || !call.text.starts_with("numpy.")) return {};
  if (call.text.ends_with(".scalar")) return decode_numpy(item(&call, 0), item(&call, 1));
  if (call.text.ends_with("._frombuffer")) {  // protocol 5
    return row_by_row(decode_numpy(item(&call, 1), item(&call, 0)), item(&call, 2),
                      item(&call, 3).text == "F");
  }
  return row_by_row(decode_numpy(item(call.state, 2), item(call.state, 4)), item(call.state, 1),
                    item(call.state, 3).integer != 0);
}

}  // namespace

std::string read_pickle_bytes(const std::filesystem::path& file) {
  const ModelFiles files(file);
  if (files.size_of(file) > kLargestFile)
    throw ModelError(file.string() + ": a .pkl file may have 256 MiB at most");
  std::string bytes;
  files.read_in_chunks(file, [&](std::string_view chunk) { bytes += chunk; });
  return bytes;
}

std::vector<double> numbers_in(const PickleValue& value, const std::string& name) {
  std::vector<double> numbers;
  std::vector<const PickleValue*> pending{&value};
  for (size_t visited = 0; !pending.empty(); ++visited) {
    if (visited + pending.size() + numbers.size() > kMostValues) {
      throw ModelError(name + " holds more than " + std::to_string(kMostValues) + " values");
    }
    const PickleValue& next = *pending.back();
    pending.pop_back();
    if (next.kind == Kind::kInteger) {
      numbers.push_back(static_cast<double>(next.integer));
    } else if (next.kind == Kind::kReal) {
      numbers.push_back(next.real);
    } else if (next.kind == Kind::kSequence ||
               (next.kind == Kind::kCall && next.text == "numpy.array")) {
      pending.insert(pending.end(), next.items.rbegin(), next.items.rend());
    } else {
      const std::vector<double> values = numpy_values(next);
      if (values.empty()) throw ModelError(name + " holds something other than numbers");
      numbers.insert(numbers.end(), values.begin(), values.end());
    }
  }
  return numbers;
}

}  // namespace tileseg
