#pragma once

#include <opencv2/core/mat.hpp>

#include <span>
#include <string>
#include <vector>

namespace lanner {

/// ffmpeg or ffprobe, running with its standard input and output joined to this process. No shell is involved.
class PipedProgram {
 public:
  /// Takes the program that came with OpenCV, or else the one on the PATH. Throws `no-ffmpeg`.
  /// With `shares_input`, it reads this process's standard input.
  PipedProgram(const std::string& name, std::vector<std::string> arguments, bool shares_input = false);
  PipedProgram(const PipedProgram&) = delete;
  PipedProgram& operator=(const PipedProgram&) = delete;
  /// Kills it, if it has not finished.
  ~PipedProgram();

  /// All of `bytes`. False if the program has closed its end.
  bool read(std::span<char> bytes) const;
  bool write(std::span<const char> bytes) const;
  /// Up to a line's end, without it.
  std::string read_line() const;
  /// A picture that it wrote as PPM, in RGB; empty at the end.
  cv::Mat read_picture() const;
  /// Makes every read fail, also one that another thread is waiting in.
  void hang_up() const;

  /// Ends its input, and waits. True if it succeeded.
  bool finish();
  /// What it has written to standard error. `read_picture` drops all but the latest megabyte or so.
  std::string log() const;
  /// The last line of that.
  std::string complaint() const;

 private:
  void close_all();

  int process_ = 0;
  int socket_ = -1;
  int errors_ = -1;
};

}  // namespace lanner
