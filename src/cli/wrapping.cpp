#include <algorithm>
#include <ranges>

#include "console.h"

namespace lanner::cli {
namespace {

/// The codes that set colours take no room.
size_t shown_width(std::string_view text) {
  size_t width = 0;
  for (size_t code = text.find('\x1b'); code != std::string_view::npos; code = text.find('\x1b')) {
    width += display_width(text.substr(0, code));
    text.remove_prefix(std::min(text.size() - 1, text.find('m', code)) + 1);
  }
  return width + display_width(text);
}

/// Of a line that starts with `indent` spaces.
size_t hanging_indent(std::string_view line, size_t indent, size_t columns) {
  const size_t gap = line.rfind("  ");
  const size_t last_column = gap != std::string_view::npos && gap > indent ? shown_width(line.substr(0, gap + 2)) : 0;
  if (last_column > 0 && last_column <= columns / 2) return last_column;
  return indent > 2 ? std::min(indent, columns / 2) : indent + 2;
}

/// Of the word at `start`. What stands in backticks is one word, and so is an option with the word after it.
size_t end_of_word(std::string_view line, size_t start) {
  size_t end = start;
  if (line.substr(start).starts_with("--")) end = std::min(line.find(' ', start), line.size() - 1) + 1;
  for (; end < line.size() && line[end] != ' '; ++end) {
    if (line[end] == '`' && line.find('`', end + 1) != std::string_view::npos) end = line.find('`', end + 1);
  }
  return end;
}

std::string wrapped_line(std::string_view line, size_t columns) {
  const size_t indent = line.find_first_not_of(' ');
  if (indent == std::string_view::npos || shown_width(line) <= columns) return std::string(line);
  const std::string_view words = line.substr(indent);
  if (indent > 0 && (words.starts_with("lanner ") || words.starts_with("trtexec "))) return std::string(line);
  const size_t hang = hanging_indent(line, indent, columns);
  std::string text;
  size_t used = 0;
  for (size_t at = 0, start = indent; start != std::string_view::npos; start = line.find_first_not_of(' ', at)) {
    const size_t end = end_of_word(line, start);
    if (used > hang && used + shown_width(line.substr(at, end - at)) > columns) {
      text += '\n' + std::string(hang, ' ');
      used = hang;
      at = start;
    }
    text += line.substr(at, end - at);
    used += shown_width(line.substr(at, end - at));
    at = end;
  }
  return text;
}

}  // namespace

std::string wrapped(std::string_view text, size_t columns) {
  std::string lines;
  for (const auto line : std::views::split(text, '\n'))
    lines += wrapped_line({line.begin(), line.end()}, columns) + '\n';
  if (!lines.empty()) lines.pop_back();
  return lines;
}

}  // namespace lanner::cli
