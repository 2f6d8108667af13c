#pragma once

#include <atomic>
#include <deque>

#include "lanner/video/frames.h"
#include "lanner/video/piped_program.h"

namespace lanner {

/// ffmpeg, giving each frame of its input once, with that frame's own time and size.
class Decoder {
 public:
  /// `input` is the words that open it. `pixel_format` is the input's, where that is known.
  Decoder(std::vector<std::string> input, const FrameOptions& options, const std::string& pixel_format = "",
          bool shares_input = false);

  /// The next that the options' step takes. Nothing at the end.
  std::optional<Frame> next();
  /// Whether its input states no length. It is known once a frame has come.
  bool is_endless() const { return is_endless_; }
  int64_t peak_bytes() const { return peak_bytes_; }
  /// Ends `next`, also on another thread.
  void hang_up() const { program_.hang_up(); }

  /// Waits for it to end. Gives its last error, or nothing if all went well. That may quote any part of the input's
  /// address.
  std::optional<std::string> finish();

 private:
  void read_log();

  FrameOptions options_;
  int type_;  ///< OpenCV's, of the pixels that ffmpeg writes
  PipedProgram program_;
  std::deque<Frame> announced_;  ///< in the log, with no pixels yet
  int64_t count_ = 0;
  double last_seconds_ = 0;
  bool has_begun_ = false;
  bool is_endless_ = false;
  std::optional<std::string> error_;
  std::atomic<int64_t> peak_bytes_ = 0;
};

}  // namespace lanner
