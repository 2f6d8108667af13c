#pragma once

#include <chrono>
#include <set>
#include <string>
#include <string_view>

#include "lanner/base/observer.h"

namespace lanner::cli {

/// Everything the program prints. Progress is a bar that is redrawn in place on a terminal, and an occasional plain
/// line in a log. A stream that cannot be written to is ignored.
class Console {
 public:
  Console();

  void progress(const Progress& progress);
  void log(std::string_view text);
  void diagnostic(const Diagnostic& diagnostic);
  /// The only text that goes to standard output.
  void result(std::string_view text);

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
