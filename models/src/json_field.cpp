#include "json_field.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDeepestNesting = 100;
constexpr uintmax_t kLargestFile = uintmax_t{256} << 20U;

/// Replaces the words that Python writes for floats and JSON lacks, outside strings.
std::string standard_json(std::string_view text, const std::string& file) {
  std::string result;
  bool in_string = false;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (in_string && rest.starts_with('\\')) {
      result += text.substr(i++, 2);
    } else if (!in_string && rest.starts_with("NaN")) {
      result += "null";
      i += 2;
    } else if (!in_string && rest.starts_with("Infinity")) {
      result += "1.79e308";
      i += 7;
    } else {
      result += text[i];
      if (text[i] == '"') in_string = !in_string;
      if (!in_string && (text[i] == ']' || text[i] == '}')) --depth;
      if (!in_string && (text[i] == '[' || text[i] == '{') && ++depth > kDeepestNesting) {
        throw ModelError(file + ": nested more than " + std::to_string(kDeepestNesting) + " deep");
      }
    }
  }
  return result;
}

}  // namespace

std::string read_json_text(const std::filesystem::path& file) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(file, error);
  if (error) throw ModelError(file.string() + ": " + error.message());
  if (size > kLargestFile)
    throw ModelError(file.string() + ": a JSON file may have 256 MiB at most");
  std::string text(size, '\0');
  if (!std::ifstream(file, std::ios::binary)
           .read(text.data(), static_cast<std::streamsize>(size))) {
    throw ModelError(file.string() + ": cannot be read");
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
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
  constexpr size_t kLongestQuote = 60;
  if (holds) return;
  const std::string found = value_->dump(-1, ' ', /*ensure_ascii=*/true);
  fail("expected " + expected + ", found " +
       (is_null() ? "null or NaN"
                  : found.substr(0, kLongestQuote) + (found.size() > kLongestQuote ? "..." : "")));
}

bool Field::is_null() const { return value_->is_null(); }
bool Field::is_list() const { return value_->is_array(); }
bool Field::is_text() const { return value_->is_string(); }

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
  std::vector<std::string> names;
  for (const auto& member : value_->items()) names.push_back(member.key());
  return names;
}

Field Field::operator[](const std::string& key) const {
  require(value_->is_object(), "an object");
  const auto member = value_->find(key);
  if (member == value_->end()) fail("'" + key + "' is missing");
  return child(*member, path_.empty() ? key : "." + key);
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
