#include "lanner/video/stream.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "lanner/base/address.h"
#include "lanner/base/stopwatch.h"
#include "lanner/dataset/input/text.h"
#include "lanner/video/decoder.h"

namespace lanner {
namespace {

constexpr std::string_view camera_prefix = "/dev/video";
constexpr const char* silence_microseconds = "20000000";

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Each kind of source gets only its own protocols, so that no playlist in it leads to a file on this machine.
std::vector<std::string> stream_input(const std::string& source) {
  std::vector<std::string> words{"-analyzeduration", "1M"};
  const auto add = [&](std::initializer_list<std::string> more) { words.insert(words.end(), more); };
  const std::string scheme = scheme_of(source);
  const std::string address = scheme + source.substr(scheme.size());
  if (source == "-") {
    if (::isatty(STDIN_FILENO) != 0)
      fail(Failure::usage, "no-stream", "standard input is a terminal", "pipe a video into the command");
    add({"-protocol_whitelist", "pipe", "-i", "pipe:0"});
  } else if (is_one_of(scheme, {"rtsp", "rtsps"})) {
    add({"-protocol_whitelist", "tcp,tls,rtp,udp", "-rtsp_flags", "prefer_tcp", "-timeout", silence_microseconds, "-i",
         address});
  } else if (is_one_of(scheme, {"http", "https"})) {
    add({"-protocol_whitelist", "http,https,httpproxy,tcp,tls,crypto", "-rw_timeout", silence_microseconds, "-i",
         address});
  } else if (is_an_address(source)) {
    fail(Failure::refused, "no-stream",
         fmt::format("{} is not a file, and not a stream that Lanner reads", safe_name(source)),
         "give an address that starts with rtsp://, rtsps://, http:// or https://, or pipe the stream in");
  } else {
    add({"-f", "v4l2", "-i", is_number(source) ? fmt::format("{}{}", camera_prefix, source) : source});
  }
  return words;
}

bool input_is_a_file() {
  struct stat status{};
  return ::fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

/// ffmpeg's errors quote addresses, also decoded, redirected or in parts. So only these words of one are repeated.
std::string known_words_of(const std::string& error) {
  for (const char* words :
       {"400 Bad Request", "401 Unauthorized", "403 Forbidden", "404 Not Found", "4XX Client Error", "5XX Server Error",
        "Connection refused", "Connection reset by peer", "Connection timed out", "No route to host",
        "Network is unreachable", "Invalid data found", "End of file", "Input/output error", "Stream ends prematurely",
        "Invalid argument", "error while decoding"}) {
    if (contains(error, words)) return words;
  }
  return "ffmpeg could not read it";
}

class StreamReader final : public FrameSource {
 public:
  StreamReader(const std::string& source, const FrameOptions& options)
      : name_(safe_name(source)),
        decoder_(stream_input(source), options, "", source == "-"),
        reader_([this, may_drop = options.step == 0 && !(source == "-" && input_is_a_file())] {
          try {
            read_frames(may_drop);
          } catch (...) {
            failure_ = std::current_exception();
          }
          end();
        }) {}
  StreamReader(const StreamReader&) = delete;
  StreamReader& operator=(const StreamReader&) = delete;
  ~StreamReader() override {
    end();
    decoder_.hang_up();
    reader_.join();
  }

  std::optional<Frame> next(const Observer& observer) override {
    while (!observer.stop_requested()) {
      std::unique_lock lock(mutex_);
      if (!changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return waiting_ || has_ended_; })) continue;
      if (waiting_) {
        any_frame_ = true;
        changed_.notify_all();
        return std::exchange(waiting_, std::nullopt);
      }
      lock.unlock();
      if (!std::exchange(has_reported_end_, true)) report_end(observer);
      break;
    }
    return std::nullopt;
  }

  int64_t decoder_bytes() const override { return decoder_.peak_bytes(); }

 private:
  void end() {
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }

  void read_frames(bool may_drop) {
    std::optional<Frame> frame = decoder_.next();
    const Stopwatch clock;
    const bool drops = may_drop && decoder_.is_endless();
    for (const double start = frame ? frame->seconds : 0; frame; frame = decoder_.next()) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return drops || !waiting_ || has_ended_; });
      if (has_ended_) return;
      frame->seconds = drops ? clock.seconds() : frame->seconds - start;
      waiting_ = std::exchange(frame, std::nullopt);
      changed_.notify_all();
    }
  }

  void report_end(const Observer& observer) {
    if (failure_) std::rethrow_exception(failure_);
    std::optional<std::string> cause = decoder_.finish();
    if (cause && is_an_address(name_)) cause = known_words_of(*cause);
    const std::string title = name_ == "-" ? "standard input" : is_number(name_) ? "camera " + name_ : name_;
    if (!any_frame_) {
      fail(Failure::refused, "no-stream",
           fmt::format("no frame came from {}: {}", title, cause.value_or("it has ended")),
           name_ == "-" ? "pipe in a format that can be read from start to end, such as Matroska, MPEG-TS or MJPEG"
                        : "check that the camera or the server is on, and the address and the password",
           {.file = name_});
    }
    if (!cause) return;
    observer.diagnostic({.code = "stream-broken",
                         .severity = Severity::warning,
                         .message = fmt::format("{} broke off, or had damaged frames: {}", title, *cause),
                         .help = "check the connection; what had come until then was used",
                         .examples = {{.file = name_}}});
  }

  std::string name_;
  Decoder decoder_;
  bool any_frame_ = false;
  bool has_reported_end_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Frame> waiting_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  std::thread reader_;  ///< last, so that it starts when the rest is ready
};

}  // namespace

bool is_stream_name(const fs::path& source) {
  const std::string& name = source.native();
  std::error_code absent;
  return name == "-" || is_an_address(name) || name.starts_with(camera_prefix) || name.starts_with("/dev/v4l/") ||
         (is_number(name) && !fs::exists(source, absent));
}

std::unique_ptr<FrameSource> open_stream(const std::string& source, const FrameOptions& options) {
  return std::make_unique<StreamReader>(source, options);
}

}  // namespace lanner
