#pragma once

#include <optional>

#include "lanner/base/files.h"
#include "lanner/base/observer.h"
#include "lanner/video/piped_program.h"

namespace lanner {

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
