#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lanner/base/files.h"

namespace lanner {

/// ffmpeg, ffprobe or Lanner itself, running with its standard input and output joined to this process. No shell is
/// involved.
class PipedProgram {
 public:
  /// Takes the program that came with OpenCV, or else the one on the PATH. Throws `no-ffmpeg`.
  /// With `shares_input`, it reads this process's standard input.
  PipedProgram(const std::string& name, std::vector<std::string> arguments, bool shares_input = false);
  /// Kills it, if it has not finished.
  ~PipedProgram();

  /// All of `bytes`. False if the program has closed its end.
  bool read(std::span<char> bytes) const;
  bool write(std::span<const char> bytes) const;
  /// Up to a line's end, without it.
  std::string read_line() const;
  /// Waits until it has written something. False at the end.
  bool has_output() const;
  /// Makes every read fail, also one that another thread is waiting in.
  void hang_up() const;

  /// Sends it SIGTERM.
  void ask_to_stop() const;
  /// Ends its input, and waits. True if it succeeded.
  bool finish();
  /// The whole lines that it has written to standard error since the last call, which then take no more memory.
  std::vector<std::string> new_log_lines();
  /// The most memory that it has had; 0 once it has ended.
  int64_t peak_bytes() const;

 private:
  int process_ = 0;
  Descriptor socket_;
  Descriptor errors_;
  int64_t log_bytes_read_ = 0;
};

}  // namespace lanner
