#include "lanner/archive/pickle.h"

#include <fmt/format.h>

#include <map>
#include <stdexcept>

namespace lanner {
namespace {

using Kind = Pickled::Kind;

[[noreturn]] void reject_pickle() { throw std::invalid_argument("its pickle is malformed"); }

/// Follows the instructions that Python's pickletools documents.
class PickleMachine {
 public:
  PickleMachine(std::string_view& bytes, std::deque<Pickled>& values) : bytes_(bytes), values_(values) {}

  const Pickled* run() {
    for (size_t done = 0; done < Pickle::most_instructions; ++done) {
      const auto code = static_cast<uint8_t>(number(1));
      if (code == '.') return pop();
      execute(code);
    }
    throw std::invalid_argument(
        fmt::format("its pickle is over the limit of {} instructions", Pickle::most_instructions));
  }

 private:
  void execute(uint8_t code) {
    switch (code) {
      case 'N':
        return push({});
      case 'G':
        return push({Kind::real, static_cast<int64_t>(__builtin_bswap64(number(8)))});
      case 0x88:
        return push({Kind::integer, 1});
      case 0x89:
        return push({Kind::integer, 0});
      case 'K':
        return push({Kind::integer, static_cast<int64_t>(number(1))});
      case 'M':
        return push({Kind::integer, static_cast<int64_t>(number(2))});
      case 'J':
        return push_signed(4);
      case 0x8a:
        return push_signed(number(1));
      case 0x8b:
        return push_signed(number(4));
      case 'U':
      case 'C':
      case 0x8c:
        return push_text(1);
      case 'T':
      case 'B':
      case 'X':
        return push_text(4);
      case 0x8d:
      case 0x8e:
      case 0x96:
        return push_text(8);
      case ')':
      case ']':
      case 0x8f:
        return push({Kind::sequence});
      case '}':
        return push({Kind::mapping});
      case 0x85:
      case 0x86:
      case 0x87:
        return push({.kind = Kind::sequence, .items = pop(code - 0x84)});
      case 't':
      case 'l':
      case 0x91:
        return push({.kind = Kind::sequence, .items = pop_to_mark()});
      case 'd':
        return push({.kind = Kind::mapping, .items = pop_to_mark()});
      case 'a':
        return append(pop(1));
      case 's':
        return append(pop(2));
      case 'e':
      case 'u':
      case 0x90:
        return append(pop_to_mark());
      case 'c':
        line();
        return push({.kind = Kind::global, .text = line()});
      case 0x93:
        return push({.kind = Kind::global, .text = pop(2)[1]->text});
      case 'R':
      case 0x81:
      case 0x92: {
        const auto parts = pop(code == 0x92 ? 3 : 2);
        return push({.kind = Kind::call, .callee = parts[0], .arguments = parts[1]});
      }
      case 'b': {
        const Pickled* state = pop();
        top().state = state;
        return;
      }
      case 'Q':
        return push({.kind = Kind::persistent, .arguments = pop()});
      case 0x80:
        number(1);
        break;
      case 0x95:
        number(8);
        break;
      case '(':
        return marks_.push_back(stack_.size());
      case '0':
        pop();
        break;
      case '1':
        pop_to_mark();
        break;
      case '2':
        return stack_.push_back(&top());
      case 'q':
      case 'r':
        memo_[number(code == 'q' ? 1 : 4)] = &top();
        break;
      case 0x94:
        memo_.insert_or_assign(memo_.size(), &top());
        break;
      case 'h':
      case 'j': {
        const auto found = memo_.find(number(code == 'h' ? 1 : 4));
        if (found == memo_.end()) reject_pickle();
        return stack_.push_back(found->second);
      }
      default:
        throw std::invalid_argument(fmt::format("its pickle has the unknown instruction {:#04x}", code));
    }
  }

  uint64_t number(size_t count) { return take_number(bytes_, count); }

  std::string_view line() {
    const std::string_view text = take_bytes(bytes_, bytes_.find('\n'));
    take_bytes(bytes_, 1);
    return text;
  }

  void push(Pickled value) { stack_.push_back(&values_.emplace_back(std::move(value))); }

  void push_text(size_t length_bytes) {
    const uint64_t length = number(length_bytes);
    push({.kind = Kind::text, .text = take_bytes(bytes_, length)});
  }

  void push_signed(uint64_t count) {
    if (count > 8) {
      take_bytes(bytes_, count);
      return push({});
    }
    const uint64_t spare_bits = (64 - 8 * count) % 64;
    push({Kind::integer, static_cast<int64_t>(number(count) << spare_bits) >> spare_bits});
  }

  void append(const std::vector<const Pickled*>& items) {
    top().items.insert(top().items.end(), items.begin(), items.end());
  }

  Pickled& top() {
    if (stack_.empty()) reject_pickle();
    return *stack_.back();
  }

  const Pickled* pop() { return pop(1)[0]; }

  std::vector<const Pickled*> pop(size_t count) {
    if (count > stack_.size()) reject_pickle();
    std::vector<const Pickled*> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<const Pickled*> pop_to_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) reject_pickle();
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  std::string_view& bytes_;
  std::deque<Pickled>& values_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::map<uint64_t, Pickled*> memo_;
};

}  // namespace

std::string_view take_bytes(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) throw std::invalid_argument("it is cut short");
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

uint64_t take_number(std::string_view& bytes, size_t count) {
  uint64_t value = 0;
  take_bytes(bytes, count).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

const Pickled& Pickled::at(size_t index) const {
  if (kind != Kind::sequence || index >= items.size()) reject_pickle();
  return *items[index];
}

int64_t Pickled::as_integer() const {
  if (kind != Kind::integer) reject_pickle();
  return integer;
}

std::vector<std::pair<const Pickled*, const Pickled*>> Pickled::pairs() const {
  std::vector<std::pair<const Pickled*, const Pickled*>> all;
  if (kind != Kind::mapping && kind != Kind::call) return all;
  // Python 2 passes an OrderedDict's pairs as its argument.
  if (calls("OrderedDict") && !arguments->items.empty()) {
    for (const Pickled* pair : arguments->items[0]->items) all.emplace_back(&pair->at(0), &pair->at(1));
  }
  for (size_t i = 0; i + 1 < items.size(); i += 2) all.emplace_back(items[i], items[i + 1]);
  return all;
}

const Pickled* Pickled::find(std::string_view key) const {
  for (const auto& [name, value] : pairs()) {
    if (name->text == key) return value;
  }
  return nullptr;
}

Pickle::Pickle(std::string_view& bytes) : root_(PickleMachine(bytes, values_).run()) {}

}  // namespace lanner
