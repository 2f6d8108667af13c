#include "console.h"

#include <fmt/format.h>
#include <indicators/details/stream_helper.hpp>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <sstream>

#include "lanner/base/files.h"
#include "lanner/base/units.h"

namespace lanner::cli {
namespace {

constexpr auto redraw_interval = std::chrono::milliseconds(100);
constexpr auto log_interval = std::chrono::seconds(10);
constexpr size_t widest_bar = 24;
constexpr size_t narrowest_bar = 6;

void write(std::FILE* stream, std::string_view text) {
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stream));
  static_cast<void>(std::fflush(stream));
}

void write_lines(std::FILE* stream, std::string text) {
  if (!text.ends_with('\n')) text += '\n';
  write(stream, text);
}

size_t terminal_columns(std::FILE* stream) {
  winsize size{};
  return ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string fitted_to(std::FILE* stream, std::string_view text) {
  return ::isatty(::fileno(stream)) != 0 ? wrapped(text, terminal_columns(stream)) : std::string(text);
}

double percent(const Progress& progress) { return progress.fraction > 0 ? 100 * std::min(progress.fraction, 1.0) : 0; }

std::string status(const Progress& progress) {
  std::string text = fmt::format("{:3}%", static_cast<int>(percent(progress)));
  if (!progress.detail.empty()) text += "  " + printable(progress.detail);
  if (progress.seconds_left && progress.fraction < 1) text += "  " + format_seconds(*progress.seconds_left) + " left";
  return text;
}

/// The bar takes what room the words leave. Wrapping is off while it is drawn, so a narrow window cuts the line.
std::string bar_line(const Progress& progress) {
  const std::string task = printable(progress.task);
  const std::string words = status(progress);
  const size_t used = display_width(task) + display_width(words) + 5;
  const size_t room = std::max(terminal_columns(stderr), used) - used;
  std::ostringstream bar;
  if (room >= narrowest_bar) {
    indicators::details::BlockProgressScaleWriter(bar << '|', std::min(room, widest_bar))
            .write(static_cast<float>(percent(progress)))
        << "| ";
  }
  return fmt::format("\r\x1b[?7l{} {}{}\x1b[K\x1b[?7h", task, bar.str(), words);
}

}  // namespace

Console::Console()
    : terminal_(::isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb"),
      colour_(terminal_ && environment_variable("NO_COLOR").empty()) {}

void Console::progress(const Progress& progress) {
  const bool finished = progress.fraction >= 1;
  const bool due = Clock::now() - last_shown_ >= (terminal_ ? redraw_interval : log_interval);
  if (terminal_ && finished) {
    erase_bar();
  } else if (terminal_ && (due || !bar_shown_)) {
    write(stderr, bar_line(progress));
    bar_shown_ = true;
    last_shown_ = Clock::now();
  } else if (!terminal_ && (finished ? logged_tasks_.erase(progress.task) > 0 : due)) {
    write_lines(stderr, printable(progress.task) + " " + status(progress));
    if (!finished) logged_tasks_.insert(progress.task);
    last_shown_ = Clock::now();
  }
}

void Console::log(std::string_view text) {
  erase_bar();
  write_lines(stderr, fitted_to(stderr, printable_lines(text)));
}

void Console::diagnostic(const Diagnostic& diagnostic) {
  erase_bar();
  write(stderr, fitted_to(stderr, render(diagnostic, colour_)));
}

std::optional<Error> Console::result(std::string_view text, Kind kind) {
  erase_bar();
  if (text.empty()) return std::nullopt;
  write_lines(stdout, kind == Kind::prose ? fitted_to(stdout, text) : std::string(text));
  if (std::ferror(stdout) == 0 || errno == EPIPE) return std::nullopt;
  try {
    fail_to_write("standard output", errno);
  } catch (const Error& error) {
    return error;
  }
}

void Console::erase_bar() {
  if (bar_shown_) write(stderr, "\r\x1b[K");
  bar_shown_ = false;
}

}  // namespace lanner::cli
