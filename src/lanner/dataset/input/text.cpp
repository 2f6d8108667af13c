#include "lanner/dataset/input/text.h"

#include <fmt/format.h>
#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/input/limits.h"

namespace lanner {
namespace {

std::string normalise(std::string_view text, const icu::Normalizer2* (*form)(UErrorCode&)) {
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  UErrorCode status = U_ZERO_ERROR;
  form(status)->normalizeUTF8(0, {text.data(), static_cast<int32_t>(text.size())}, sink, nullptr, status);
  return result;
}

}  // namespace

void require_utf8(std::string_view bytes, const fs::path& file, int64_t offset) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  for (int64_t next = 0; next < std::ssize(bytes);) {
    const int64_t start = next;
    UChar32 character = 0;
    U8_NEXT(data, next, std::ssize(bytes), character);  // NOLINT(bugprone-inc-dec-in-conditions)
    if (character > 0) continue;
    const bool wide = character == 0 || data[start] >= 0xfe;
    fail(Failure::refused, "not-utf8", "a label file is not UTF-8 text",
         fmt::format("save it as UTF-8, or convert it: iconv -f {} -t UTF-8 FILE",
                     wide ? "UTF-16" : "GBK (or CP1252, SHIFT_JIS: the code page it was saved in)"),
         {.file = file, .excerpt = fmt::format("byte 0x{:02x} at offset {}", data[start], offset + start)});
  }
}

std::string read_text(const fs::path& file, int64_t most_bytes) {
  std::error_code error;
  if (const auto size = fs::file_size(file, error); !error) {
    limits::require_within(static_cast<int64_t>(size), most_bytes, "bytes", file);
  }
  std::string text = read_file(file);
  require_utf8(text, file);
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

std::string peek_file(const fs::path& file, int64_t count) {
  std::ifstream stream(file, std::ios::binary | std::ios::ate);
  const int64_t size = std::max<int64_t>(stream.tellg(), 0);
  const int64_t head = std::min(size, count);
  const int64_t tail = std::min(size - head, count);
  std::string bytes(head + tail, '\0');
  stream.seekg(0).read(bytes.data(), head);
  stream.seekg(size - tail).read(bytes.data() + head, tail);
  std::erase(bytes, '\0');
  return bytes;
}

std::vector<Line> split_lines(std::string_view text) {
  std::vector<Line> lines;
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (const auto line = trim(text.substr(0, end)); !line.empty()) lines.push_back({number, line});
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  return lines;
}

std::string with_line_feeds(std::string text) {
  for (size_t at = 0; (at = text.find('\r', at)) != std::string::npos; ++at) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return text;
}

std::vector<std::string_view> split_fields(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> fields;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    fields.push_back(text.substr(start, text.find_first_of(separators, start) - start));
    start += fields.back().size();
  }
  return fields;
}

std::string_view trim(std::string_view text) {
  static constexpr std::array<std::string_view, 7> blanks{" ", "\t", "\r", "\n", "\u00a0", "\u200b", byte_order_mark};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

std::string compose(std::string_view text) { return normalise(text, icu::Normalizer2::getNFCInstance); }

std::string fold(std::string_view text) { return normalise(text, icu::Normalizer2::getNFKCCasefoldInstance); }

std::string plain_key(std::string_view name) {
  std::string key;
  for (const unsigned char letter : name) {
    if (letter != '_' && letter != '-' && letter != ' ') key += static_cast<char>(std::tolower(letter));
  }
  return key;
}

std::optional<double> parse_number(std::string_view text) {
  std::string digits(text.substr(text.starts_with('+') ? 1 : 0));
  std::ranges::replace(digits, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  const auto value = parse_number(text);
  if (!value || *value != std::floor(*value) || std::abs(*value) >= 0x1p53) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::string excerpt_of(std::string_view text) {
  size_t end = std::min<size_t>(text.size(), 100);
  while (end > 0 && end < text.size() && U8_IS_TRAIL(text[end])) --end;
  std::string excerpt(text.substr(0, end));
  std::ranges::replace_if(excerpt, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, ' ');
  return end < text.size() ? excerpt + "..." : excerpt;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char byte) {
    return std::isalnum(byte) != 0 || contains("-_=,./+:@%", std::string(1, static_cast<char>(byte)));
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return word + "'";
}

}  // namespace lanner
