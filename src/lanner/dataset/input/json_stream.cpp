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
  Scanner(std::istream& input, const fs::path& file, int64_t chunk_bytes)
      : input_(input), file_(file), chunk_bytes_(chunk_bytes) {}

  void run(const JsonVisitor& visit) {
    while (end_ < byte_order_mark.size() && refill()) {
    }
    if (buffer_.starts_with(byte_order_mark)) at_ = byte_order_mark.size();
    expect('{', "an object");
    for (bool more = !accept('}'); more; more = continues('}')) {
      if (peek() != '"') fail_here("expected a name in double quotes");
      const std::string member(read_value().text());
      expect(':', "a colon");
      if (!accept('[')) {
        visit(member, -1, read_value());
        continue;
      }
      int64_t index = 0;
      for (bool more_items = !accept(']'); more_items; more_items = continues(']'))
        visit(member, index++, read_value());
    }
    if (peek() != '\0' || at_ < end_) fail_here("text follows the closing brace");
  }

 private:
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
    Place place{.file = file_, .line = 1, .record = fmt::format("byte {}", offset)};
    place.excerpt =
        rest.empty() ? "the file ends too soon" : fmt::format("{} near {}", reason, excerpt_of(rest.substr(0, 40)));
    input_.clear();
    std::istreambuf_iterator<char> byte(input_.seekg(0));
    for (int64_t i = 0; i < offset && byte != std::default_sentinel; ++i, ++byte) place.line += *byte == '\n' ? 1 : 0;
    fail(Failure::refused, "bad-json", "a label file is not valid JSON", "mend it at that place, or export it again",
         place);
  }

  std::istream& input_;
  const fs::path& file_;
  int64_t chunk_bytes_;
  simdjson::dom::parser parser_;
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
std::string_view JsonValue::text() const { return get_as<std::string_view>(handle_).value_or(""); }
std::string JsonValue::json() const { return *this ? simdjson::minify(std::bit_cast<Element>(handle_)) : "null"; }

JsonValue JsonValue::operator[](std::string_view member) const {
  Element found;
  const auto object = get_as<simdjson::dom::object>(handle_);
  return object && object->at_key(member).get(found) == simdjson::SUCCESS ? wrap(found) : JsonValue{};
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

std::vector<float> JsonValue::coordinates() const {
  std::vector<float> values;
  const auto list = get_as<simdjson::dom::array>(handle_);
  if (!list) return values;
  values.reserve(list->size());
  for (const Element item : *list) {
    if (double value = 0; item.get(value) == simdjson::SUCCESS) {
      values.push_back(static_cast<float>(value));
    } else if (item.is_array()) {
      const std::vector<float> point = wrap(item).coordinates();
      values.insert(values.end(), point.begin(), point.end());
    } else {
      values.push_back(static_cast<float>(wrap(item).number().value_or(NAN)));
    }
  }
  return values;
}

std::string JsonValue::key() const {
  if (const auto value = get_as<int64_t>(handle_)) return std::to_string(*value);
  if (const auto value = get_as<uint64_t>(handle_)) return std::to_string(*value);
  if (const auto value = get_as<double>(handle_)) return fmt::format("{}", *value);
  return std::string(text());
}

void stream_json(std::istream& input, const fs::path& file, const JsonVisitor& visit, int64_t chunk_bytes) {
  Scanner(input, file, chunk_bytes).run(visit);
}

void stream_json(const fs::path& file, const JsonVisitor& visit) {
  std::ifstream input(file, std::ios::binary);
  if (!input) {
    fail(Failure::refused, "unreadable-file",
         fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)),
         "check the path and its permissions", {.file = file});
  }
  limits::require_within(static_cast<int64_t>(fs::file_size(file)), limits::json_file_bytes, "bytes", file);
  stream_json(input, file, visit);
}

}  // namespace lanner
