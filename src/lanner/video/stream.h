#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "lanner/base/files.h"
#include "lanner/base/observer.h"
#include "lanner/video/piped_program.h"

namespace lanner {

/// "-" for standard input, an RTSP or HTTP address, /dev/videoN, or that N where no file has the name.
bool is_stream_name(const fs::path& source);

struct Frame {
  cv::Mat pixels;      ///< 8-bit RGB
  int64_t number = 0;  ///< from 0, counting those that were passed over
  double seconds = 0;  ///< since the first: by the clock if it is live, and otherwise by the frame rate
};

/// A stream's frames. It holds one while it reads the next, so memory does not grow with a slow consumer.
class StreamReader {
 public:
  /// With a `step` of 0, a live stream's frame is dropped when a newer one comes. A stream is live unless it states
  /// its length or is a file. Any other `step` gives every so many frames, however long they must wait.
  StreamReader(const std::string& source, int step);
  StreamReader(const StreamReader&) = delete;
  StreamReader& operator=(const StreamReader&) = delete;
  ~StreamReader();

  /// Nothing at its end, or when the observer asks to stop. Throws `no-stream` if it ends without a frame.
  std::optional<Frame> next(const Observer& observer);

  /// Without any user name and password.
  const std::string& name() const { return name_; }
  /// As the stream states it, once a frame has come.
  double frames_per_second() const { return rate_; }

 private:
  void read_frames(int step, bool is_file);
  void report_end(const Observer& observer);

  std::string source_;
  std::string name_;
  PipedProgram decoder_;
  double rate_ = 25;
  bool any_frame_ = false;
  bool has_reported_end_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Frame> waiting_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  std::thread reader_;  ///< last, so that it starts when the rest is ready
};

}  // namespace lanner
