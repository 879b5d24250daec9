// Reads a Python pickle as data. Nothing is imported and nothing is called: a call is recorded as
// its callee and arguments, and the reader of the result decides which ones mean something.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace tileseg {

struct PickleValue {
  enum class Kind : uint8_t {
    kNone,
    kInteger,  ///< Also a bool.
    kReal,
    kText,        ///< Also bytes.
    kSequence,    ///< A list, tuple or set.
    kDict,        ///< `items` holds key, value, key, value...
    kGlobal,      ///< `text` is "module.name".
    kCall,        ///< `text` names the callee; `items` are the arguments.
    kPersistent,  ///< A reference to data outside the pickle; `items` describe it.
    kOpaque,      ///< A value that no reader needs: an integer beyond 64 bits.
  };
  Kind kind = Kind::kNone;
  int64_t integer = 0;
  std::string_view text;
  std::vector<const PickleValue*> items;
  double real = 0;
  /// What Python would pass to `__setstate__` of a call's result, such as a NumPy array's shape,
  /// type and bytes; null if there is none.
  const PickleValue* state = nullptr;

  /// The value of a dict for a text key; null if there is none or this is no dict.
  const PickleValue* find(std::string_view key) const;
};

/// Owns the values, which may refer to each other in cycles.
class Pickle {
 public:
  /// Protocols 2 to 5. Throws ModelError.
  explicit Pickle(std::string bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;
  ~Pickle() = default;

  const PickleValue& root() const { return *root_; }

 private:
  class Machine;
  std::string bytes_;
  std::deque<std::string> names_;
  std::deque<PickleValue> values_;
  const PickleValue* root_ = nullptr;
};

}  // namespace tileseg
