// JSON as Python writes it, read so that every error names the file and the field.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace tileseg {

template <class Key, class Value, class Less, class Allocator>
struct JsonMembers;

/// A value in a document, which it keeps alive. Accessors throw ModelError on the wrong type.
class Field {
 public:
  /// Keeps the order of keys, and accepts Python's bare NaN (as null) and Infinity.
  static Field parse(const std::string& text, const std::string& file);

  bool is_null() const;
  bool is_list() const;
  bool is_text() const;
  bool is_flag() const;

  bool flag() const;
  double number() const;
  /// A whole number from `lowest` to `highest`, also if written as 2.0 or "2".
  int64_t integer(int64_t lowest, int64_t highest) const;
  std::string text() const;
  /// What follows the last dot of a Python name such as "torch.nn.LeakyReLU".
  std::string class_name() const;

  std::vector<Field> items() const;
  std::vector<Field> items(size_t expected_count) const;
  std::vector<std::string> keys() const;
  Field operator[](const std::string& key) const;
  /// Nothing if the key is absent or null.
  std::optional<Field> find(const std::string& key) const;
  /// Fails, naming it, on any key but these.
  void allow_only(const std::vector<std::string>& known_keys) const;

  [[noreturn]] void fail(const std::string& problem) const;

 private:
  using Json = nlohmann::basic_json<JsonMembers>;

  Field(std::shared_ptr<const Json> value, std::string file, std::string path);
  Field child(const Json& value, const std::string& step) const;
  void require(bool holds, const std::string& expected) const;

  std::shared_ptr<const Json> value_;
  std::string file_;
  std::string path_;
};

/// The file's text without a byte order mark. Throws ModelError.
std::string read_json_text(const std::filesystem::path& file);
/// Does as read_json_text does, for a file of `size` bytes that `read` delivers.
std::string read_json_text(const std::filesystem::path& file, uintmax_t size,
                           const std::function<void(char*)>& read);

}  // namespace tileseg
