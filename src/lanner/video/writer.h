#pragma once

#include <opencv2/core/mat.hpp>

#include <optional>

#include "lanner/base/ownership.h"
#include "lanner/geometry/box.h"
#include "lanner/video/piped_program.h"

namespace lanner {

/// An MP4 file of H.264, which browsers play. It appears only when it is whole. Throws what OutputFile does.
class VideoWriter {
 public:
  /// Larger frames are reduced to `longest_side`.
  VideoWriter(const fs::path& file, int longest_side) : file_(file), output_(file), longest_side_(longest_side) {}

  /// 8-bit RGB, shown from this time on. The first frame sets the size, and any of another is fitted into that.
  void add(const cv::Mat& frame, double seconds);
  void commit();

  /// About the most memory that writing such frames takes, in ffmpeg and here, beside the code that it shares with a
  /// decoder.
  static int64_t bytes_for(Size frame, int longest_side);

 private:
  void start(Size frame);
  void send(std::span<const char> bytes);
  [[noreturn]] void give_up();

  fs::path file_;
  OutputFile output_;
  int longest_side_;
  cv::Size size_;
  double last_seconds_ = 0;
  int64_t ticks_ = -1;
  std::optional<PipedProgram> encoder_;
};

}  // namespace lanner
