#pragma once

#include <opencv2/core/mat.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lanner/base/files.h"
#include "lanner/base/observer.h"

namespace lanner {

/// ffmpeg or ffprobe, running with its standard input and output joined to this process. No shell is involved.
class PipedProgram {
 public:
  /// Takes the program that came with OpenCV, or else the one on the PATH. Throws `no-ffmpeg`.
  PipedProgram(const std::string& name, std::vector<std::string> arguments);
  PipedProgram(const PipedProgram&) = delete;
  PipedProgram& operator=(const PipedProgram&) = delete;
  /// Kills it, if it has not finished.
  ~PipedProgram();

  /// All of `bytes`. False if the program has closed its end.
  bool read(std::span<char> bytes) const;
  bool write(std::span<const char> bytes) const;
  /// Up to a line's end, without it.
  std::string read_line() const;

  /// Ends its input, and waits. True if it succeeded.
  bool finish();
  /// The last line that it wrote to standard error.
  std::string complaint() const;

 private:
  void close_all();

  int process_ = 0;
  int socket_ = -1;
  int errors_ = -1;
};

/// By its suffix, in any case.
bool is_video_name(const fs::path& file);

/// A file's frames, upright and at a constant rate. Throws `damaged-video` or `no-ffmpeg`.
class VideoReader {
 public:
  explicit VideoReader(fs::path file);

  double frames_per_second() const { return rate_; }
  /// Roughly; 0 where the file does not say.
  double frames() const { return frames_; }

  /// 8-bit RGB; empty at the end, where damage that was passed over becomes a warning.
  cv::Mat next(const Observer& observer);

 private:
  fs::path file_;
  double rate_ = 0;
  double frames_ = 0;
  bool any_frame_ = false;
  std::optional<PipedProgram> decoder_;
};

/// An MP4 file, which appears only when it is whole. Throws `cannot-write`.
class VideoWriter {
 public:
  VideoWriter(const fs::path& file, double frames_per_second) : file_(file), output_(file), rate_(frames_per_second) {}

  /// 8-bit RGB, all of one size.
  void add(const cv::Mat& frame);
  void commit();

 private:
  [[noreturn]] void give_up();

  fs::path file_;
  AtomicFile output_;
  double rate_;
  std::optional<PipedProgram> encoder_;
};

}  // namespace lanner
