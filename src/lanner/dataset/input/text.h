#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// A UTF-8 file without its byte-order mark. Throws `unreadable-file`, `over-limit` or `not-utf8`.
std::string read_text(const fs::path& file, int64_t most_bytes);

/// Throws `not-utf8`. `bytes` lie at `offset` in `file`.
void require_utf8(std::string_view bytes, const fs::path& file, int64_t offset = 0);

/// The first and last `count` bytes of a file without their zero bytes, so that UTF-16 is recognised too.
std::string peek_file(const fs::path& file, int64_t count);

struct Line {
  int number = 0;
  std::string_view text;
};

/// The lines that are not blank, trimmed. LF, CRLF and CR each end a line.
std::vector<Line> split_lines(std::string_view text);

/// For a parser that does not take a lone CR for the end of a line.
std::string with_line_feeds(std::string text);

/// The pieces between any of `separators`, without empty ones.
std::vector<std::string_view> split_fields(std::string_view text, std::string_view separators);

/// Without white space at the ends, no-break spaces and byte-order marks included.
std::string_view trim(std::string_view text);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// With accents composed (NFC), so that a name typed on macOS equals the same name typed elsewhere.
std::string compose(std::string_view text);
/// A key under which names that differ only in letter case or in the encoding of accents are equal.
std::string fold(std::string_view text);

/// A field's name in lower case, without _, - and spaces, so that "x_min" and "XMin" are one.
std::string plain_key(std::string_view name);

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

/// The whole text as a number, with a decimal point or comma, in any locale. NaN and infinity are numbers.
std::optional<double> parse_number(std::string_view text);
/// A whole number, which may be written as "3.0".
std::optional<int64_t> parse_integer(std::string_view text);

/// Short enough for one line of a message, and free of control characters.
std::string excerpt_of(std::string_view text);
std::string excerpt_of_list(const auto& names) { return excerpt_of(fmt::to_string(fmt::join(names, ", "))); }
/// One word for a POSIX shell.
std::string shell_word(std::string_view text);

}  // namespace lanner
