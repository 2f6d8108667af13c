#include "lanner/dataset/input/json_stream.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <fstream>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

using Element = simdjson::dom::element;

JsonValue wrap(Element element) {
  return element.is_null() ? JsonValue{} : JsonValue(std::bit_cast<JsonValue::Handle>(element));
}

template <typename T>
std::optional<T> get_as(JsonValue::Handle handle) {
  T value{};
  if (handle[0] == 0 || std::bit_cast<Element>(handle).get(value) != simdjson::SUCCESS) return std::nullopt;
  return value;
}

/// Cuts a file into records by counting brackets, and leaves the grammar of each record to simdjson.
class Scanner {
 public:
  Scanner(std::istream& input, const fs::path& file, JsonReading reading)
      : input_(input), file_(file), chunk_bytes_(reading.chunk_bytes), takes_bare_list_(reading.takes_bare_list) {
    parser_.number_as_string(true);
  }

  std::set<std::string> run(const JsonVisitor& visit) {
    while (end_ < byte_order_mark.size() && refill()) {
    }
    if (buffer_.starts_with(byte_order_mark)) at_ = byte_order_mark.size();
    std::set<std::string> lists;
    if (takes_bare_list_ && accept('[')) {
      read_items(*lists.emplace().first, visit);
    } else {
      expect('{', "an object");
      for (bool more = !accept('}'); more; more = continues('}')) {
        if (peek() != '"') fail_here("expected a name in double quotes");
        const std::string member(read_value().text());
        expect(':', "a colon");
        accept('[') ? read_items(*lists.insert(member).first, visit) : visit(member, -1, read_value());
      }
    }
    if (peek() != '\0' || at_ < end_) fail_here("more text follows the closing bracket");
    return lists;
  }

  /// From here on each item is cut out by itself, so that `offset_of` can be asked during its visit.
  void read_one_by_one() { one_by_one_until_ = INT64_MAX; }

  int64_t offset_of(std::string_view key) const {
    const size_t inside = record().find(fmt::format("\"{}\"", key));
    return offset_ + static_cast<int64_t>(start_ + (inside == std::string_view::npos ? 0 : inside));
  }

  /// This ends the reading.
  int64_t line_at(int64_t offset) {
    input_.clear();
    std::istreambuf_iterator<char> byte(input_.seekg(0));
    if (!input_) return 0;
    int64_t line = 1;
    for (int64_t i = 0; i < offset && byte != std::default_sentinel; ++i, ++byte) line += *byte == '\n' ? 1 : 0;
    return line;
  }

 private:
  void read_items(std::string_view member, const JsonVisitor& visit) {
    int64_t index = 0;
    for (bool more = !accept(']'); more; more = continues(']')) {
      if (const auto items = read_whole_objects()) {
        for (const Element item : *items) visit(member, index++, wrap(item));
      } else {
        visit(member, index++, read_value());
      }
    }
  }

  /// The items from here to what looks like the buffer's last gap between two objects, in one call of the parser. If
  /// the guess is wrong or an item is at fault, they do not parse, and this buffer's items are then cut out one by one.
  std::optional<simdjson::dom::array> read_whole_objects() {
    if (peek() != '{' || offset_ + static_cast<int64_t>(at_) < one_by_one_until_) return std::nullopt;
    one_by_one_until_ = offset_ + static_cast<int64_t>(end_);
    const std::string_view rest = std::string_view(buffer_).substr(at_, end_ - at_);
    size_t last = rest.size();
    const auto precedes_object = [&] {
      return rest.substr(std::min(rest.find_first_not_of(" \t\r\n", last + 2), rest.size())).starts_with('{');
    };
    do {
      last = rest.substr(0, last).rfind("},");
    } while (last != std::string_view::npos && !precedes_object());
    if (last == std::string_view::npos) return std::nullopt;
    objects_.assign("[").append(rest.substr(0, last + 1)).append("]");
    objects_.reserve(objects_.size() + simdjson::SIMDJSON_PADDING);
    simdjson::dom::array items;
    if (list_parser_.allocate(std::max(objects_.size(), list_parser_.capacity()), limits::nesting) !=
            simdjson::SUCCESS ||
        list_parser_.parse(objects_).get(items) != simdjson::SUCCESS)
      return std::nullopt;
    at_ += last + 1;
    return items;
  }

  /// Reads on, keeping the bytes from `start_`. The buffer always ends in zeros, which stop strcspn and pad simdjson.
  bool refill() {
    buffer_.erase(0, start_);
    offset_ += static_cast<int64_t>(start_);
    at_ -= start_;
    end_ -= std::exchange(start_, 0);
    limits::require_within(static_cast<int64_t>(end_), limits::json_record_bytes, "bytes in one record", file_);
    buffer_.resize(end_ + chunk_bytes_);
    const auto count = static_cast<size_t>(input_.read(buffer_.data() + end_, chunk_bytes_).gcount());
    buffer_.resize(end_ += count);
    buffer_.append(simdjson::SIMDJSON_PADDING, '\0');
    return count > 0;
  }

  /// The next character that is not white space; zero at the end.
  char peek() {
    do {
      start_ = at_ += std::strspn(buffer_.data() + at_, " \t\r\n");
    } while (at_ == end_ && refill());
    return buffer_[at_];
  }

  bool accept(char wanted) {
    const bool found = peek() == wanted;
    at_ += found ? 1 : 0;
    return found;
  }

  void expect(char wanted, std::string_view name) {
    if (!accept(wanted)) fail_here(fmt::format("expected {}", name));
  }

  bool continues(char closer) {
    if (accept(',')) return true;
    expect(closer, fmt::format("a comma or {}", closer));
    return false;
  }

  char seek(const char* stops) {
    do {
      at_ += std::strcspn(buffer_.data() + at_, stops);
    } while (at_ == end_ && refill());
    if (buffer_[at_] == '\0') fail_here("unexpected byte");
    return buffer_[at_];
  }

  void skip_string() {
    for (++at_; seek("\"\\") == '\\'; at_ += 2) {
      if (at_ + 1 == end_ && !refill()) fail_here("unfinished string");
    }
    ++at_;
  }

  JsonValue read_value() {
    std::vector<size_t> words;  // where NaN and Infinity begin, from `start_`
    const char first = peek();
    if (first == '"') {
      skip_string();
    } else if (first == '{' || first == '[') {
      for (int64_t depth = 0; depth > 0 || at_ == start_;) {
        const char stop = seek("\"[]{}NI");
        if (stop == '"') {
          skip_string();
          continue;
        }
        if (stop == 'I' || (stop == 'N' && buffer_[at_ - 1] != 'a')) words.push_back(at_ - start_);
        depth += stop == '[' || stop == '{' ? 1 : stop == ']' || stop == '}' ? -1 : 0;
        limits::require_within(depth, limits::nesting, "levels of nesting", file_);
        ++at_;
      }
    } else {
      seek(",]} \t\r\n");
      if (const size_t word = record().find_first_of("NI"); word <= 1) words.push_back(word);
    }

    std::string quoted;
    if (!words.empty()) quoted = with_quoted_words(words);
    const std::string_view text = words.empty() ? record() : quoted;
    Element element;
    if (const auto error = parser_.parse(text.data(), text.size(), !words.empty()).get(element)) {
      require_utf8(record(), file_, offset_ + static_cast<int64_t>(start_));
      at_ = start_;
      fail_here(text.empty() ? "expected a value"
                             : fmt::format("in the record that starts here: {}", simdjson::error_message(error)));
    }
    return wrap(element);
  }

  std::string_view record() const { return std::string_view(buffer_).substr(start_, at_ - start_); }

  std::string with_quoted_words(const std::vector<size_t>& words) const {
    const std::string_view text = record();
    std::string result;
    size_t copied = 0;
    for (const size_t word : words) {
      if (word < copied) continue;
      const size_t begin = word > copied && text[word - 1] == '-' ? word - 1 : word;
      const size_t end = std::min(text.find_first_not_of("NaInfity", word), text.size());
      if (!parse_number(text.substr(begin, end - begin))) continue;
      result += fmt::format("{}\"{}\"", text.substr(copied, begin - copied), text.substr(begin, end - begin));
      copied = end;
    }
    return result.append(text.substr(copied));
  }

  [[noreturn]] void fail_here(const std::string& reason) {
    const int64_t offset = offset_ + static_cast<int64_t>(at_);
    const std::string_view rest = std::string_view(buffer_).substr(at_, end_ - at_);
    if (rest.starts_with('\0') || (offset == 0 && rest.size() > 1 && static_cast<uint8_t>(rest[0]) >= 0xfe)) {
      require_utf8(rest.substr(0, 1), file_, offset);
    }
    const Place place{file_, line_at(offset), fmt::format("byte {}", offset),
                      !rest.empty() ? fmt::format("{} near {}", reason, excerpt_of(rest.substr(0, 40)))
                      : offset == 0 ? "the file is empty"
                                    : "the file is cut short"};
    fail(Failure::refused, "bad-json", "a label file is not valid JSON", "mend it at that place, or export it again",
         place);
  }

  std::istream& input_;
  const fs::path& file_;
  int64_t chunk_bytes_;
  bool takes_bare_list_;
  simdjson::dom::parser parser_;
  simdjson::dom::parser list_parser_;
  std::string objects_;
  int64_t one_by_one_until_ = 0;  ///< an offset in the file
  std::string buffer_;
  int64_t offset_ = 0;  ///< of the buffer in the file
  size_t start_ = 0;    ///< of the record being read
  size_t at_ = 0;
  size_t end_ = 0;
};

}  // namespace

bool JsonValue::is_list() const { return get_as<simdjson::dom::array>(handle_).has_value(); }
bool JsonValue::is_object() const { return get_as<simdjson::dom::object>(handle_).has_value(); }
bool JsonValue::is_text() const { return get_as<std::string_view>(handle_).has_value(); }
std::optional<int64_t> JsonValue::integer() const { return get_as<int64_t>(handle_); }

std::string_view JsonValue::text() const {
  std::string_view found;
  const auto element = std::bit_cast<Element>(handle_);
  return *this && (element.get(found) == simdjson::SUCCESS || element.get_bigint().get(found) == simdjson::SUCCESS)
             ? found
             : "";
}

std::string JsonValue::json() const { return *this ? simdjson::minify(std::bit_cast<Element>(handle_)) : "null"; }

JsonValue JsonValue::operator[](std::string_view member) const {
  Element found;
  const auto object = get_as<simdjson::dom::object>(handle_);
  return object && object->at_key(member).get(found) == simdjson::SUCCESS ? wrap(found) : JsonValue{};
}

void JsonValue::for_each_member(const std::function<void(std::string_view, JsonValue)>& visit) const {
  const auto object = get_as<simdjson::dom::object>(handle_);
  if (!object) return;
  for (const auto [name, value] : *object) {
    if (!value.is_null()) visit(name, wrap(value));
  }
}

std::vector<JsonValue> JsonValue::items() const {
  std::vector<JsonValue> values;
  if (const auto list = get_as<simdjson::dom::array>(handle_)) {
    values.reserve(list->size());
    for (const Element item : *list) values.push_back(wrap(item));
  }
  return values;
}

std::optional<double> JsonValue::number() const {
  if (const auto value = get_as<double>(handle_)) return value;
  if (const auto value = get_as<bool>(handle_)) return *value ? 1 : 0;
  return parse_number(trim(text()));
}

template <typename Real>
std::vector<Real> JsonValue::coordinates() const {
  std::vector<Real> values;
  const auto list = get_as<simdjson::dom::array>(handle_);
  if (!list) return values;
  values.reserve(list->size());
  for (const Element item : *list) {
    if (double value = 0; item.get(value) == simdjson::SUCCESS) {
      values.push_back(static_cast<Real>(value));
    } else if (item.is_array()) {
      const std::vector<Real> point = wrap(item).coordinates<Real>();
      values.insert(values.end(), point.begin(), point.end());
    } else {
      values.push_back(static_cast<Real>(wrap(item).number().value_or(NAN)));
    }
  }
  return values;
}

template std::vector<float> JsonValue::coordinates() const;
template std::vector<double> JsonValue::coordinates() const;

std::string JsonValue::key() const {
  if (const auto value = get_as<int64_t>(handle_)) return std::to_string(*value);
  if (const auto value = get_as<uint64_t>(handle_)) return std::to_string(*value);
  if (const auto value = get_as<double>(handle_)) return fmt::format("{}", *value);
  return std::string(text());
}

std::set<std::string> stream_json(const fs::path& file, const JsonVisitor& visit, JsonReading reading) {
  std::ifstream input(file, std::ios::binary);
  if (!input || fs::is_directory(file)) fail_to_read(file, input ? EISDIR : errno);
  if (fs::is_regular_file(file))
    limits::require_within(static_cast<int64_t>(fs::file_size(file)), limits::json_file_bytes, "bytes", file);
  return Scanner(input, file, reading).run(visit);
}

int64_t line_in_json(const fs::path& file, std::string_view member, int64_t index, std::string_view key) {
  struct Reached {
    int64_t offset;
  };
  if (!fs::is_regular_file(file)) return 0;
  std::ifstream input(file, std::ios::binary);
  Scanner scanner(input, file, {.takes_bare_list = true});
  scanner.read_one_by_one();
  try {
    scanner.run([&](std::string_view own_member, int64_t own_index, JsonValue) {
      if (own_index == index && own_member == member) throw Reached{scanner.offset_of(key)};
    });
  } catch (const Reached& reached) {
    return scanner.line_at(reached.offset);
  }
  return 0;
}

}  // namespace lanner
