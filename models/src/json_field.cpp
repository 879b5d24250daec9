#include "json_field.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "tileseg/errors.h"

namespace tileseg {

/// An object that remembers the order in which the parser adds its keys. nlohmann::ordered_json
/// takes quadratic time, and a dataset.json may have a key for each training case.
template <class Key, class Value, class Less, class Allocator>
struct JsonMembers : std::map<Key, Value, Less, Allocator> {
  JsonMembers() = default;
  /// The library needs this to compile. Fields share their document, so nothing calls it.
  JsonMembers(const JsonMembers& /*other*/) : std::map<Key, Value, Less, Allocator>() {
    throw std::logic_error("a JSON object was copied");
  }
  JsonMembers& operator=(const JsonMembers&) = delete;
  ~JsonMembers() = default;

  Value& operator[](const Key& key) {
    const auto [member, is_new] = this->try_emplace(key);
    if (is_new) keys.push_back(key);
    return member->second;
  }
  std::vector<Key> keys;
};

namespace {

constexpr int kDeepestNesting = 100;
constexpr int kMostValues = 4'000'000;
constexpr uintmax_t kLargestFile = uintmax_t{64} << 20U;
constexpr size_t kLongestQuote = 60;

std::string shortened(const std::string& text) {
  return text.size() > kLongestQuote ? text.substr(0, kLongestQuote) + "..." : text;
}

/// The position of the quote that closes the string opened at `start`, or one past the text.
size_t end_of_string(std::string_view text, size_t start) {
  size_t i = start + 1;
  while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
  return i;
}

/// Replaces the words that Python writes for floats and JSON lacks, outside strings, and applies
/// the limits before anything is built.
std::string standard_json(std::string_view text, const std::string& file) {
  std::string result;
  size_t copied = 0;
  int depth = 0;
  int values = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto replace = [&](std::string_view word, std::string_view standard) {
      if (!text.substr(i).starts_with(word)) return;
      result.append(text.substr(copied, i - copied)).append(standard);
      copied = i + word.size();
      i = copied - 1;
    };
    // clang-format off
    switch (text[i]) {
      case '"': i = end_of_string(text, i); break;
      case 'N': replace("NaN", "null"); break;
      case 'I': replace("Infinity", "1.79e308"); break;
      case '[': case '{': ++depth; ++values; break;
      case ']': case '}': --depth; break;
      case ',': ++values; break;
      default: break;
    }
    // clang-format on
    if (depth > kDeepestNesting) throw ModelError(file + ": nested more than 100 deep");
    if (values > kMostValues) throw ModelError(file + ": it holds more than 4 million values");
  }
  return result.append(text.substr(copied));
}

}  // namespace

std::string read_json_text(const std::filesystem::path& file, uintmax_t size,
                           const std::function<void(char*)>& read) {
  if (size > kLargestFile)
    throw ModelError(file.string() + ": a JSON file may have 64 MiB at most");
  std::string text(size, '\0');
  read(text.data());
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return text;
}

std::string read_json_text(const std::filesystem::path& file) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(file, error);
  if (error) throw ModelError(file.string() + ": " + error.message());
  return read_json_text(file, size, [&](char* target) {
    if (!std::ifstream(file, std::ios::binary).read(target, static_cast<std::streamsize>(size))) {
      throw ModelError(file.string() + ": cannot be read");
    }
  });
}

Field::Field(std::shared_ptr<const Json> value, std::string file, std::string path)
    : value_(std::move(value)), file_(std::move(file)), path_(std::move(path)) {}

Field Field::parse(const std::string& text, const std::string& file) {
  try {
    return {std::make_shared<Json>(Json::parse(standard_json(text, file))), file, ""};
  } catch (const Json::exception& error) {
    const std::string message = error.what();
    throw ModelError(file + ": not valid JSON in UTF-8:" + message.substr(message.find(']') + 1));
  }
}

Field Field::child(const Json& value, const std::string& step) const {
  return {{value_, &value}, file_, path_ + step};
}

void Field::fail(const std::string& problem) const {
  throw ModelError(file_ + ": " + (path_.empty() ? "" : path_ + ": ") + problem);
}

void Field::require(bool holds, const std::string& expected) const {
  if (holds) return;
  fail("expected " + expected + ", found " +
       (is_null() ? "null or NaN" : shortened(value_->dump(-1, ' ', /*ensure_ascii=*/true))));
}

bool Field::is_null() const { return value_->is_null(); }
bool Field::is_list() const { return value_->is_array(); }
bool Field::is_text() const { return value_->is_string(); }
bool Field::is_flag() const { return value_->is_boolean(); }

bool Field::flag() const {
  require(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double Field::number() const {
  require(value_->is_number(), "a number");
  return value_->get<double>();
}

int64_t Field::integer(int64_t lowest, int64_t highest) const {
  double value = value_->is_number() ? value_->get<double>() : std::nan("");
  if (is_text()) {
    const std::string digits = text();
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value).ptr != end) value = std::nan("");
  }
  require(value == std::floor(value) && value >= static_cast<double>(lowest) &&
              value <= static_cast<double>(highest),
          "a whole number from " + std::to_string(lowest) + " to " + std::to_string(highest));
  return static_cast<int64_t>(value);
}

std::string Field::text() const {
  require(is_text(), "a string");
  return value_->get<std::string>();
}

std::string Field::class_name() const {
  const std::string name = text();
  return name.substr(name.rfind('.') + 1);
}

std::vector<Field> Field::items() const {
  require(is_list(), "a list");
  std::vector<Field> fields;
  for (const Json& item : *value_) {
    fields.push_back(child(item, "[" + std::to_string(fields.size()) + "]"));
  }
  return fields;
}

std::vector<Field> Field::items(size_t expected_count) const {
  require(is_list() && value_->size() == expected_count,
          "a list of " + std::to_string(expected_count));
  return items();
}

std::vector<std::string> Field::keys() const {
  require(value_->is_object(), "an object");
  return value_->get_ref<const Json::object_t&>().keys;
}

Field Field::operator[](const std::string& key) const {
  require(value_->is_object(), "an object");
  const auto member = value_->find(key);
  if (member == value_->end()) fail("'" + key + "' is missing");
  return child(*member, (path_.empty() ? "" : ".") + shortened(key));
}

std::optional<Field> Field::find(const std::string& key) const {
  require(value_->is_object(), "an object");
  if (!value_->contains(key) || value_->at(key).is_null()) return std::nullopt;
  return (*this)[key];
}

void Field::allow_only(const std::vector<std::string>& known_keys) const {
  for (const std::string& key : keys()) {
    if (std::ranges::count(known_keys, key) == 0) fail("the option '" + key + "' is not built in");
  }
}

}  // namespace tileseg
