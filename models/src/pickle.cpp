#include "pickle.h"

#include <algorithm>
#include <bit>

#include "tileseg/errors.h"

namespace tileseg {
namespace {

using Kind = PickleValue::Kind;

// A checkpoint logs a score for each class and epoch, in 5 values and 14 instructions.
constexpr size_t kMostValues = 10'000'000;
constexpr size_t kMostInstructions = 40'000'000;
constexpr int kDeepestNesting = 1000;
// The memo lets a few bytes repeat a list of arguments or a name, and each is copied.
constexpr size_t kMostArguments = 16;
constexpr size_t kMostNames = 100'000;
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

[[noreturn]] void fail(const std::string& why) {
  throw ModelError("the pickle cannot be read: " + why);
}

/// Little-endian, of at most 8 bytes.
uint64_t unsigned_of(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = (value << 8U) | static_cast<uint8_t>(bytes[i]);
  return value;
}

struct Instruction {
  uint8_t opcode = 0;
  bool makes_value = false;
  std::string_view operand;
};

class InstructionReader {
 public:
  explicit InstructionReader(std::string_view bytes) : rest_(bytes) {}

  Instruction next() {
    const auto opcode = static_cast<uint8_t>(take(1)[0]);
    // clang-format off
    switch (opcode) {
      case kNone: case kNewTrue: case kNewFalse: case kEmptyList: case kEmptyTuple: case kEmptySet:
      case kEmptyDict: case kTuple: case kTuple1: case kTuple2: case kTuple3: case kFrozenSet:
      case kStackGlobal: case kReduce: case kNewObj: case kNewObjEx: case kBinPersId:
        return {opcode, true, {}};
      case kBinInt1: return {opcode, true, take(1)};
      case kBinInt2: return {opcode, true, take(2)};
      case kBinInt: return {opcode, true, take(4)};
      case kBinFloat: return {opcode, true, take(8)};
      case kShortBinUnicode: case kShortBinBytes: case kShortBinString: case kLong1:
        return {opcode, true, take_counted(1)};
      case kBinUnicode: case kBinBytes: case kBinString: case kLong4:
        return {opcode, true, take_counted(4)};
      case kBinUnicode8: case kBinBytes8: case kByteArray8: return {opcode, true, take_counted(8)};
      case kGlobal: return {opcode, true, take_two_lines()};
      case kStop: case kMark: case kPop: case kPopMark: case kDup: case kMemoize: case kBuild:
      case kAppend: case kAppends: case kAddItems: case kSetItem: case kSetItems:
        return {opcode, false, {}};
      case kProto: case kBinPut: case kBinGet: return {opcode, false, take(1)};
      case kLongBinPut: case kLongBinGet: return {opcode, false, take(4)};
      case kFrame: return {opcode, false, take(8)};
      default: fail("it has the unknown opcode " + std::to_string(opcode));
    }
    // clang-format on
  }

 private:
  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail("it ends early");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  std::string_view take_counted(uint64_t count_size) { return take(unsigned_of(take(count_size))); }

  /// Without the last line break.
  std::string_view take_two_lines() {
    const std::string_view lines = take(rest_.find('\n', rest_.find('\n') + 1));
    take(1);
    return lines;
  }

  std::string_view rest_;
};

/// Applies the limits on size before anything is allocated. Returns the number of instructions.
size_t count_instructions(std::string_view bytes) {
  InstructionReader reader(bytes);
  size_t instructions = 0;
  size_t values = 0;
  for (Instruction next = reader.next(); next.opcode != kStop; next = reader.next()) {
    if (++instructions > kMostInstructions) fail("it has more than 40 million instructions");
    if (next.makes_value && ++values > kMostValues) fail("it holds more than 10 million values");
  }
  return instructions;
}

/// Notes that `container` holds `item`.
void nest(PickleValue& container, const PickleValue& item) {
  if (item.nesting >= kDeepestNesting) fail("it is nested more than 1000 deep");
  container.nesting = std::max<uint16_t>(container.nesting, item.nesting + 1);
}

}  // namespace

class Pickle::Machine {
 public:
  explicit Machine(Pickle& pickle)
      : pickle_(pickle), instructions_(count_instructions(pickle.bytes_)) {}

  const PickleValue* run() {
    InstructionReader reader(pickle_.bytes_);
    for (Instruction next = reader.next(); next.opcode != kStop; next = reader.next()) {
      if (next.makes_value) {
        make_value(next.opcode, next.operand);
      } else {
        rearrange(next.opcode, next.operand);
      }
    }
    return pop();
  }

 private:
  using Values = std::vector<const PickleValue*>;

  void push(PickleValue value) {
    for (const PickleValue* item : value.items) nest(value, *item);
    stack_.push_back(&pickle_.values_.emplace_back(std::move(value)));
  }
  void push_integer(uint64_t value) {
    push({.kind = Kind::kInteger, .integer = static_cast<int64_t>(value)});
  }
  void push_sequence(Values items) { push({.kind = Kind::kSequence, .items = std::move(items)}); }

  void push_signed(std::string_view bytes) {
    if (bytes.size() > sizeof(int64_t)) {
      push({.kind = Kind::kOpaque});
      return;
    }
    const uint64_t sign = bytes.empty() ? 0 : uint64_t{1} << (8 * bytes.size() - 1);
    push_integer((unsigned_of(bytes) ^ sign) - sign);
  }

  /// The only number that a pickle stores big-endian.
  void push_real(std::string_view bytes) {
    const uint64_t bits = unsigned_of(std::string(bytes.rbegin(), bytes.rend()));
    push({.kind = Kind::kReal, .real = std::bit_cast<double>(bits)});
  }

  void push_global(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > kLongestName) fail("a name is too long");
    if (pickle_.names_.size() == kMostNames)
      fail("it names more than 100,000 classes or functions");
    push({.kind = Kind::kGlobal,
          .text = pickle_.names_.emplace_back(module).append(".").append(name)});
  }

  void push_global(std::string_view two_lines) {
    const size_t line_break = two_lines.find('\n');
    push_global(two_lines.substr(0, line_break), two_lines.substr(line_break + 1));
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
    PickleValue& target = *top();
    if (target.kind != container) return;
    for (const PickleValue* item : items) nest(target, *item);
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  /// Long argument lists are left out.
  static Values arguments_of(const PickleValue& tuple) {
    return tuple.items.size() <= kMostArguments ? tuple.items : Values();
  }

  void record_call() {
    const PickleValue* arguments = pop();
    const PickleValue* callee = pop();
    const std::string_view name = callee->kind == Kind::kGlobal ? callee->text : "";
    if (name == "collections.OrderedDict" && arguments->items.empty()) {
      push({.kind = Kind::kDict});
    } else {
      push({.kind = Kind::kCall, .text = name, .items = arguments_of(*arguments)});
    }
  }

  void record_state() {
    const PickleValue* state = pop();
    if (top()->kind != Kind::kCall) return;
    nest(*top(), *state);
    top()->state = state;
  }

  // clang-format off
  void make_value(uint8_t opcode, std::string_view operand) {
    switch (opcode) {
      case kNone: push({}); break;
      case kNewTrue: push_integer(1); break;
      case kNewFalse: push_integer(0); break;
      case kBinInt1: case kBinInt2: push_integer(unsigned_of(operand)); break;
      case kBinInt: case kLong1: case kLong4: push_signed(operand); break;
      case kBinFloat: push_real(operand); break;
      case kEmptyList: case kEmptyTuple: case kEmptySet: push_sequence({}); break;
      case kEmptyDict: push({.kind = Kind::kDict}); break;
      case kTuple1: case kTuple2: case kTuple3: push_sequence(pop_many(opcode - kTuple1 + 1)); break;
      case kTuple: case kFrozenSet: push_sequence(pop_to_mark()); break;
      case kGlobal: push_global(operand); break;
      case kStackGlobal: { const Values name = pop_many(2); push_global(name[0]->text, name[1]->text); break; }
      case kNewObjEx: pop(); record_call(); break;
      case kReduce: case kNewObj: record_call(); break;
      case kBinPersId: push({.kind = Kind::kPersistent, .items = arguments_of(*pop())}); break;
      default: push({.kind = Kind::kText, .text = operand}); break;  // every kind of string
    }
  }

  void rearrange(uint8_t opcode, std::string_view operand) {
    switch (opcode) {
      case kAppend: add_items(Kind::kSequence, pop_many(1)); break;
      case kAppends: case kAddItems: add_items(Kind::kSequence, pop_to_mark()); break;
      case kSetItem: add_items(Kind::kDict, pop_many(2)); break;
      case kSetItems: add_items(Kind::kDict, pop_to_mark()); break;
      case kBuild: record_state(); break;
      case kMark: mark(); break;
      case kPop: pop(); break;
      case kPopMark: pop_to_mark(); break;
      case kDup: stack_.push_back(top()); break;
      case kBinPut: case kLongBinPut: remember(unsigned_of(operand)); break;
      case kMemoize: remember(memo_.size()); break;
      case kBinGet: case kLongBinGet: recall(unsigned_of(operand)); break;
      default: break;  // the protocol and frames
    }
  }
  // clang-format on

  void mark() {
    if (marks_.size() == kDeepestNesting) fail("it is nested more than 1000 deep");
    marks_.push_back(stack_.size());
  }

  /// Python numbers the memo without gaps.
  void remember(uint64_t key) {
    if (key > instructions_) fail("it stores a value under a number past its own length");
    if (key >= memo_.size()) memo_.resize(key + 1);
    memo_[key] = top();
  }

  void recall(uint64_t key) {
    if (key >= memo_.size() || memo_[key] == nullptr) {
      fail("it refers to a value that was not stored");
    }
    stack_.push_back(memo_[key]);
  }

  Pickle& pickle_;
  size_t instructions_;
  std::vector<PickleValue*> stack_;
  std::vector<size_t> marks_;
  std::vector<PickleValue*> memo_;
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
