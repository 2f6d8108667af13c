#include <fmt/format.h>

#include <algorithm>

#include "console.h"
#include "lanner/base/units.h"

namespace lanner::cli {
namespace {

constexpr size_t places_shown = 5;

std::string escape_controls(std::string_view text, bool keep_lines) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == '\t') {
      result += ' ';
    } else if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {  // U+0080..U+009F are controls too
      result += fmt::format("\\x{:02x}", next);
      ++i;
    } else if ((byte < 0x20 || byte == 0x7f) && !(keep_lines && byte == '\n')) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[i];
    }
  }
  return result;
}

std::string paint(std::string_view text, std::string_view style, bool colour) {
  return colour ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

/// Later lines are indented, so that none can pass for a diagnostic of its own.
std::string paragraph(std::string_view text) {
  std::string result;
  for (const char letter : printable_lines(text)) result += letter == '\n' ? "\n  " : std::string(1, letter);
  return result;
}

std::string render(const Place& place) {
  std::string text = place.file;
  if (place.line > 0) text += fmt::format(":{}", place.line);
  if (!place.record.empty()) text += " " + place.record;
  if (!place.excerpt.empty()) text += "   " + place.excerpt;
  return printable(text);
}

}  // namespace

std::string printable(std::string_view text) { return escape_controls(text, false); }

std::string printable_lines(std::string_view text) { return escape_controls(text, true); }

size_t display_width(std::string_view text) {
  // fmt knows which characters are wide, and shows it only through the padding it adds.
  const size_t field = 2 * text.size();
  size_t width = field - (fmt::formatted_size("{:{}}", text, field) - text.size());
  // It does not know that accents written apart from their letter (U+0300..U+036F), as macOS does, take no room.
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    const std::string_view pair = text.substr(i, 2);
    if (pair >= "\u0300" && pair <= "\u036f" && width > 0) --width;
  }
  return width;
}

std::string render(const Diagnostic& diagnostic, bool colour) {
  const Severity severity = diagnostic.severity;
  const char* style = severity == Severity::error ? "1;31" : severity == Severity::warning ? "1;33" : "1;36";
  std::string text =
      fmt::format("{}: {}\n", paint(fmt::format("{}[{}]", severity_name(severity), diagnostic.code), style, colour),
                  paragraph(diagnostic.message));
  const size_t shown = std::min(diagnostic.examples.size(), places_shown);
  for (size_t i = 0; i < shown; ++i) text += fmt::format("  {}\n", render(diagnostic.examples[i]));
  const int64_t more = diagnostic.count - static_cast<int64_t>(shown);
  if (shown > 0 && more > 0) text += fmt::format("  and {} more\n", format_count(more));
  if (!diagnostic.help.empty()) text += fmt::format("{}: {}\n", paint("help", "1", colour), paragraph(diagnostic.help));
  return text;
}

std::string format_table(const std::vector<Row>& rows, std::string_view alignment) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(printable(row[i])));
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - display_width(cell), ' ');
      line += alignment[std::min(i, alignment.size() - 1)] == 'l' ? cell + padding : padding + cell;
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace lanner::cli
