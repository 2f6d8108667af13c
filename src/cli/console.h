#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lanner/base/diagnostic.h"
#include "lanner/base/observer.h"

namespace lanner::cli {

/// Text that cannot steer a terminal or forge a line: control characters are spelled out, as in \x1b.
std::string printable(std::string_view text);
/// The same, but line breaks stay.
std::string printable_lines(std::string_view text);

/// The columns that UTF-8 text takes on a terminal.
size_t display_width(std::string_view text);

/// Breaks the lines that are wider than `columns` between their words, and indents what follows: under the last column
/// of a table, where there is room. A command stays whole, so that it can be copied.
std::string wrapped(std::string_view text, size_t columns);

/// The message, its first few places and its help, as whole lines.
std::string render(const Diagnostic& diagnostic, bool colour);

using Row = std::vector<std::string>;

/// Lines of aligned columns, two spaces apart; a heading is just the first row. `alignment` has an l or an r for each
/// column, and its last letter serves for the rest.
std::string format_table(const std::vector<Row>& rows, std::string_view alignment = "lr");

/// Everything the program prints. Progress is a bar that is redrawn in place on a terminal, and an occasional plain
/// line in a log. Only a terminal has its lines wrapped. If standard error cannot be written to, that is ignored.
class Console {
 public:
  enum class Kind : uint8_t { prose, data };

  Console();

  void progress(const Progress& progress);
  void log(std::string_view text);
  void diagnostic(const Diagnostic& diagnostic);
  /// The only text that goes to standard output. Gives the error if it is lost, unless its reader has gone away.
  [[nodiscard]] std::optional<Error> result(std::string_view text, Kind kind);

 private:
  using Clock = std::chrono::steady_clock;

  void erase_bar();

  bool terminal_;
  bool colour_;
  bool bar_shown_ = false;
  Clock::time_point last_shown_ = Clock::now();
  std::set<std::string> logged_tasks_;  ///< their last update is logged too
};

}  // namespace lanner::cli
