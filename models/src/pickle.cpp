#include "pickle.h"

#include <bit>
#include <unordered_map>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

using Kind = PickleValue::Kind;

// Real checkpoints hold some hundred thousand.
constexpr size_t kMostValues = 10'000'000;
constexpr size_t kMostArguments = 16;
constexpr size_t kLongestName = 1000;

// The names are those of Python's pickletools.
// clang-format off
enum Opcode : uint8_t {
  kMark = '(', kStop = '.', kPop = '0', kPopMark = '1', kDup = '2', kBinBytes = 'B',
  kShortBinBytes = 'C', kBinFloat = 'G', kBinInt = 'J', kBinInt1 = 'K', kBinInt2 = 'M', kNone = 'N',
  kBinPersId = 'Q', kReduce = 'R', kBinString = 'T', kShortBinString = 'U', kBinUnicode = 'X',
  kEmptyList = ']', kEmptyTuple = ')', kEmptyDict = '}', kAppend = 'a', kBuild = 'b', kGlobal = 'c',
  kAppends = 'e', kBinGet = 'h', kLongBinGet = 'j', kBinPut = 'q', kLongBinPut = 'r', kSetItem = 's',
  kTuple = 't', kSetItems = 'u', kProto = 0x80, kNewObj = 0x81, kTuple1 = 0x85, kTuple2 = 0x86,
  kTuple3 = 0x87, kNewTrue = 0x88, kNewFalse = 0x89, kLong1 = 0x8a, kLong4 = 0x8b,
  kShortBinUnicode = 0x8c, kBinUnicode8 = 0x8d, kBinBytes8 = 0x8e, kEmptySet = 0x8f, kAddItems = 0x90,
  kFrozenSet = 0x91, kNewObjEx = 0x92, kStackGlobal = 0x93, kMemoize = 0x94, kFrame = 0x95,
  kByteArray8 = 0x96,
};
// clang-format on

}  // namespace

class Pickle::Machine {
 public:
  explicit Machine(Pickle& pickle) : pickle_(pickle), rest_(pickle.bytes_) {}

  const PickleValue* run() {
    for (auto opcode = unsigned_of(1); opcode != kStop; opcode = unsigned_of(1)) {
      if (!push_literal(opcode) && !build(opcode) && !rearrange(opcode)) {
        fail("it has the unknown opcode " + std::to_string(opcode));
      }
      if (pickle_.values_.size() + stack_.size() + marks_.size() + memo_.size() > kMostValues) {
        fail("it holds more than 10 million values");
      }
    }
    return pop();
  }

 private:
  using Values = std::vector<const PickleValue*>;

  [[noreturn]] static void fail(const std::string& why) {
    throw ModelError("the pickle cannot be read: " + why);
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail("it ends early");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  std::string_view take_line() {
    const std::string_view line = take(rest_.find('\n'));
    take(1);
    return line;
  }

  uint64_t unsigned_of(uint64_t size) {
    uint64_t value = 0;
    unsigned shift = 0;
    for (const char byte : take(size)) {
      value |= uint64_t{static_cast<uint8_t>(byte)} << shift;
      shift += 8;
    }
    return value;
  }

  void push(PickleValue value) {
    stack_.push_back(&pickle_.values_.emplace_back(std::move(value)));
  }
  void push_integer(uint64_t value) { push({Kind::kInteger, static_cast<int64_t>(value), {}, {}}); }
  void push_text(uint64_t length_size) {
    push({Kind::kText, 0, take(unsigned_of(length_size)), {}});
  }
  void push_sequence(Values items) { push({Kind::kSequence, 0, {}, std::move(items)}); }

  void push_signed(uint64_t size) {
    if (size > sizeof(int64_t)) {
      take(size);
      push({Kind::kOpaque, 0, {}, {}});
      return;
    }
    const uint64_t sign = size == 0 ? 0 : uint64_t{1} << (8 * size - 1);
    push_integer((unsigned_of(size) ^ sign) - sign);
  }

  void push_real() {
    uint64_t bits = 0;  // the only number that a pickle stores big-endian
    for (const char byte : take(sizeof bits)) bits = (bits << 8U) | static_cast<uint8_t>(byte);
    push({Kind::kReal, 0, {}, {}, std::bit_cast<double>(bits)});
  }

  void push_global(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > kLongestName) fail("a name is too long");
    push({Kind::kGlobal, 0, pickle_.names_.emplace_back(module).append(".").append(name), {}});
  }

  /// The stack is shared with earlier marks, which must not be reached into.
  size_t depth() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  PickleValue* top() {
    if (depth() == 0) fail("it reads from an empty stack");
    return stack_.back();
  }

  PickleValue* pop() {
    PickleValue* value = top();
    stack_.pop_back();
    return value;
  }

  Values pop_many(size_t count) {
    if (depth() < count) fail("it reads from an empty stack");
    Values values(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  Values pop_to_mark() {
    if (marks_.empty()) fail("it looks for a mark that was not set");
    Values values = pop_many(depth());
    marks_.pop_back();
    return values;
  }

  /// Items for anything but a plain container are dropped.
  void add_items(Kind container, const Values& items) {
    if (container == Kind::kDict && items.size() % 2 != 0) fail("a key has no value");
    if (top()->kind == container)
      top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  /// Long argument lists are left out: the memo could otherwise repeat one without bound.
  static Values arguments_of(const PickleValue& tuple) {
    return tuple.items.size() <= kMostArguments ? tuple.items : Values();
  }

  void record_call() {
    const PickleValue* arguments = pop();
    const PickleValue* callee = pop();
    const std::string_view name = callee->kind == Kind::kGlobal ? callee->text : "";
    if (name == "collections.OrderedDict" && arguments->items.empty()) {
      push({Kind::kDict, 0, {}, {}});
    } else {
      push({Kind::kCall, 0, name, arguments_of(*arguments)});
    }
  }

  void record_state() {
    const PickleValue* state = pop();
    if (top()->kind == Kind::kCall) top()->state = state;
  }

  // Each of these three returns whether the opcode is one of its own.
  // clang-format off
  bool push_literal(uint64_t opcode) {
    switch (opcode) {
      case kNone: push({}); break;
      case kNewTrue: push_integer(1); break;
      case kNewFalse: push_integer(0); break;
      case kBinInt1: push_integer(unsigned_of(1)); break;
      case kBinInt2: push_integer(unsigned_of(2)); break;
      case kBinInt: push_signed(4); break;
      case kLong1: push_signed(unsigned_of(1)); break;
      case kLong4: push_signed(unsigned_of(4)); break;
      case kBinFloat: push_real(); break;
      case kShortBinUnicode: case kShortBinBytes: case kShortBinString: push_text(1); break;
      case kBinUnicode: case kBinBytes: case kBinString: push_text(4); break;
      case kBinUnicode8: case kBinBytes8: case kByteArray8: push_text(8); break;
      case kEmptyList: case kEmptyTuple: case kEmptySet: push_sequence({}); break;
      case kEmptyDict: push({Kind::kDict, 0, {}, {}}); break;
      case kGlobal: { const auto module = take_line(); push_global(module, take_line()); break; }
      default: return false;
    }
    return true;
  }

  bool build(uint64_t opcode) {
    switch (opcode) {
      case kTuple1: case kTuple2: case kTuple3: push_sequence(pop_many(opcode - kTuple1 + 1)); break;
      case kTuple: case kFrozenSet: push_sequence(pop_to_mark()); break;
      case kAppend: add_items(Kind::kSequence, pop_many(1)); break;
      case kAppends: case kAddItems: add_items(Kind::kSequence, pop_to_mark()); break;
      case kSetItem: add_items(Kind::kDict, pop_many(2)); break;
      case kSetItems: add_items(Kind::kDict, pop_to_mark()); break;
      case kStackGlobal: { const Values name = pop_many(2); push_global(name[0]->text, name[1]->text); break; }
      case kNewObjEx: pop(); record_call(); break;
      case kReduce: case kNewObj: record_call(); break;
      case kBuild: record_state(); break;
      case kBinPersId: push({Kind::kPersistent, 0, {}, arguments_of(*pop())}); break;
      default: return false;
    }
    return true;
  }

  bool rearrange(uint64_t opcode) {
    switch (opcode) {
      case kProto: take(1); break;
      case kFrame: take(8); break;
      case kMark: marks_.push_back(stack_.size()); break;
      case kPop: pop(); break;
      case kPopMark: pop_to_mark(); break;
      case kDup: stack_.push_back(top()); break;
      case kBinPut: remember(unsigned_of(1)); break;
      case kLongBinPut: remember(unsigned_of(4)); break;
      case kMemoize: remember(memo_.size()); break;
      case kBinGet: recall(unsigned_of(1)); break;
      case kLongBinGet: recall(unsigned_of(4)); break;
      default: return false;
    }
    return true;
  }
  // clang-format on

  void remember(uint64_t key) { memo_[key] = top(); }

  void recall(uint64_t key) {
    const auto entry = memo_.find(key);
    if (entry == memo_.end()) fail("it refers to a value that was not stored");
    stack_.push_back(entry->second);
  }

  Pickle& pickle_;
  std::string_view rest_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, PickleValue*> memo_;
};

const PickleValue* PickleValue::find(std::string_view key) const {
  if (kind != Kind::kDict) return nullptr;
  // From the end, as a later assignment replaces an earlier one.
  for (size_t i = items.size(); i >= 2; i -= 2) {
    if (items[i - 2]->kind == Kind::kText && items[i - 2]->text == key) return items[i - 1];
  }
  return nullptr;
}

Pickle::Pickle(std::string bytes) : bytes_(std::move(bytes)), root_(Machine(*this).run()) {}

}  // namespace tileseg
