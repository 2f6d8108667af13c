#include "lanner/dataset/input/csv.h"

#include <algorithm>

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/input/limits.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

/// How far down a header may be.
constexpr int most_title_rows = 20;

/// The one that the first wide row has most of, since a title may have others. Failing that, the first row's.
char separator_of(std::string_view text) {
  constexpr int fewest_in_a_wide_row = 4;
  const std::vector<Line> lines = split_lines(text.substr(0, 4 * kibibyte));
  const auto commonest = [](const Line& line) {
    return std::ranges::max(std::string_view(",;\t"), {}, [&](char one) { return std::ranges::count(line.text, one); });
  };
  const auto wide = std::ranges::find_if(
      lines, [&](const Line& line) { return std::ranges::count(line.text, commonest(line)) >= fewest_in_a_wide_row; });
  return lines.empty() ? ',' : commonest(wide != lines.end() ? *wide : lines[0]);
}

class CsvScanner {
 public:
  explicit CsvScanner(std::string_view text)
      : text_(text),
        at_(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0),
        separator_(separator_of(text)) {
    // Excel takes the separator from a first line such as sep=;
    const std::string_view start = text.substr(at_, 16);
    const size_t key = start.starts_with('"') ? 1 : 0;
    if (const std::string_view name = start.substr(key, 4); !is_one_of(name, {"sep=", "SEP=", "Sep="})) return;
    if (start.size() > key + 4 && !contains("\r\n\"", start.substr(key + 4, 1))) separator_ = start[key + 4];
    at_ = std::min(text.find_first_of("\r\n", at_), text.size());
  }

  bool ended() const { return at_ >= text_.size(); }
  size_t offset() const { return at_; }
  int line() const { return line_; }

  /// False where a quote is never closed, or the row is past the limit.
  bool read(CsvRow& row) {
    row.assign(1, {});
    bool quoted = false;
    const size_t last = at_ + limits::settings_file_bytes;
    while (!ended() && at_ < last) {
      const char letter = text_[at_++];
      const char next = ended() ? '\0' : text_[at_];
      const bool ends_line = letter == '\n' || (letter == '\r' && next != '\n');
      line_ += ends_line ? 1 : 0;
      if (letter == '"' && quoted && next == '"') {
        row.back() += text_[at_++];
      } else if (letter == '"' && (quoted || trim(row.back()).empty())) {
        quoted = !quoted;
      } else if (quoted || (letter != separator_ && !ends_line)) {
        row.back() += letter;
      } else if (ends_line) {
        break;
      } else {
        row.emplace_back();
      }
    }
    for (std::string& field : row) field = std::string(trim(field));
    return !quoted && at_ < last;
  }

 private:
  std::string_view text_;
  size_t at_;
  int line_ = 1;
  char separator_;
};

bool is_blank(const CsvRow& row) { return std::ranges::all_of(row, &std::string::empty); }

}  // namespace

CsvRow csv_header(std::string_view text, const std::function<bool(const CsvRow&)>& is_header) {
  CsvScanner scanner(text);
  CsvRow row;
  for (int titles = 0; titles <= most_title_rows && !scanner.ended(); titles += is_blank(row) ? 0 : 1) {
    scanner.read(row);
    if (!is_blank(row) && is_header(row)) return row;
  }
  return {};
}

void stream_csv(const fs::path& file, const std::function<void(int, const CsvRow&)>& visit) {
  const MappedFile mapped(file);
  const std::string_view text = mapped.bytes();
  limits::require_within(std::ssize(text), limits::json_file_bytes, "bytes", file);
  CsvRow row;
  for (CsvScanner scanner(text); !scanner.ended();) {
    const int line = scanner.line();
    const size_t start = scanner.offset();
    const bool whole = scanner.read(row);
    const std::string_view written = text.substr(start, scanner.offset() - start);
    require_utf8(written, file, static_cast<int64_t>(start));
    if (!whole) {
      fail(Failure::refused, "bad-csv", "a row of a table never ends", "close its quotes, or export the table again",
           {.file = file, .line = line, .excerpt = excerpt_of(written)});
    }
    if (!is_blank(row)) visit(line, row);
    if (line % 100'000 == 0) mapped.release_pages();
  }
}

int column_in(const CsvRow& header, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto column = std::ranges::find(header, name, plain_key);
    if (column != header.end()) return static_cast<int>(column - header.begin());
  }
  return -1;
}

std::string_view field_of(const CsvRow& row, int column) {
  return column >= 0 && column < std::ssize(row) ? std::string_view(row[column]) : "";
}

}  // namespace lanner
