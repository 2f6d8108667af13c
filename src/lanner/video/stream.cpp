#include "lanner/video/stream.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "lanner/base/stopwatch.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

constexpr std::string_view camera_prefix = "/dev/video";
constexpr const char* silence_microseconds = "20000000";

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// In lower case; empty where the source is no address.
std::string scheme_of(const std::string& source) {
  const size_t end = source.find("://");
  return end == std::string::npos ? "" : fold(source.substr(0, end));
}

std::string without_password(std::string source) {
  if (scheme_of(source).empty()) return source;
  const size_t host = source.find("://") + 3;
  const size_t at = source.rfind('@', source.find('/', host));
  return at == std::string::npos ? source : source.erase(host, at + 1 - host);
}

/// Each kind of source gets only its own protocols, so that no playlist in it leads to a file on this machine.
std::vector<std::string> decoding(const std::string& source) {
  std::vector<std::string> words{"-hide_banner", "-nostats", "-nostdin", "-v", "level+info", "-analyzeduration", "1M"};
  const auto add = [&](std::initializer_list<std::string> more) { words.insert(words.end(), more); };
  const std::string scheme = scheme_of(source);
  const std::string address = scheme + source.substr(scheme.size());
  if (source == "-") {
    if (::isatty(STDIN_FILENO) != 0)
      fail(Failure::usage, "no-stream", "standard input is a terminal", "pipe a video into the command");
    add({"-protocol_whitelist", "pipe", "-i", "pipe:0"});
  } else if (scheme.starts_with("rtsp")) {
    add({"-protocol_whitelist", "tcp,tls,rtp,udp", "-rtsp_flags", "prefer_tcp", "-timeout", silence_microseconds, "-i",
         address});
  } else if (scheme.starts_with("http")) {
    add({"-protocol_whitelist", "http,https,httpproxy,tcp,tls,crypto", "-rw_timeout", silence_microseconds, "-i",
         address});
  } else {
    add({"-f", "v4l2", "-i", is_number(source) ? fmt::format("{}{}", camera_prefix, source) : source});
  }
  add({"-map", "0:V:0", "-fps_mode", "passthrough", "-f", "image2pipe", "-c:v", "ppm", "-pix_fmt", "rgb24", "-threads",
       "1", "-flush_packets", "1", "pipe:1"});
  return words;
}

bool input_is_a_file() {
  struct stat status{};
  return ::fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

/// From a line such as "Stream #0:0: Video: h264, yuv420p, 640x480, 29.97 fps, 30 tbr".
std::optional<double> rate_in(const std::string& log) {
  const size_t end = log.find(" fps,");
  if (end == std::string::npos) return std::nullopt;
  const size_t start = log.rfind(' ', end - 1) + 1;
  const auto rate = parse_number(log.substr(start, end - start));
  return rate > 0.0 ? rate : std::nullopt;
}

std::string last_error_in(const std::string& log) {
  std::string last;
  for (const std::string_view line : split_fields(log, "\n")) {
    for (const std::string_view level : {"[error] ", "[fatal] "}) {
      // The encoder complains of a stream's times, which are not used.
      const size_t at = line.find(level);
      if (at != std::string_view::npos && !line.starts_with("[image2pipe")) last = line.substr(at + level.size());
    }
  }
  return last;
}

}  // namespace

bool is_stream_name(const fs::path& source) {
  const std::string& name = source.native();
  const std::string scheme = scheme_of(name);
  std::error_code absent;
  return name == "-" || scheme == "rtsp" || scheme == "rtsps" || scheme == "http" || scheme == "https" ||
         name.starts_with(camera_prefix) || name.starts_with("/dev/v4l/") ||
         (is_number(name) && !fs::exists(source, absent));
}

StreamReader::StreamReader(const std::string& source, int step)
    : source_(source),
      name_(without_password(source)),
      decoder_("ffmpeg", decoding(source), source == "-"),
      reader_([this, step] {
        try {
          read_frames(step, source_ == "-" && input_is_a_file());
        } catch (...) {
          failure_ = std::current_exception();
        }
        const std::scoped_lock lock(mutex_);
        has_ended_ = true;
        changed_.notify_all();
      }) {}

StreamReader::~StreamReader() {
  {
    const std::scoped_lock lock(mutex_);
    has_ended_ = true;
    changed_.notify_all();
  }
  decoder_.hang_up();
  reader_.join();
}

void StreamReader::read_frames(int step, bool is_file) {
  cv::Mat pixels = decoder_.read_picture();
  const Stopwatch clock;
  const std::string log = decoder_.log();
  const bool is_live = !is_file && log.find("Duration: N/A") != std::string::npos;
  rate_ = rate_in(log).value_or(rate_);
  for (int64_t number = 0; !pixels.empty(); ++number, pixels = decoder_.read_picture()) {
    if (step > 0 && number % step != 0) continue;
    const bool drops = is_live && step == 0;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return drops || !waiting_ || has_ended_; });
    if (has_ended_) return;
    waiting_ = {pixels, number, drops ? clock.seconds() : static_cast<double>(number) / rate_};
    changed_.notify_all();
  }
}

std::optional<Frame> StreamReader::next(const Observer& observer) {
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

void StreamReader::report_end(const Observer& observer) {
  if (failure_) std::rethrow_exception(failure_);
  const bool succeeded = decoder_.finish();
  std::string cause = last_error_in(decoder_.log());
  if (const size_t at = cause.find(source_); at != std::string::npos) cause.replace(at, source_.size(), name_);
  const std::string title = name_ == "-" ? "standard input" : is_number(name_) ? "camera " + name_ : name_;
  if (!any_frame_) {
    fail(Failure::refused, "no-stream",
         fmt::format("no frame came from {}: {}", title, cause.empty() ? "it has ended" : cause),
         name_ == "-" ? "pipe in a format that can be read from start to end, such as Matroska, MPEG-TS or MJPEG"
                      : "check that the camera or the server is on, and the address and the password",
         {.file = name_});
  }
  if (succeeded && cause.empty()) return;
  observer.diagnostic({.code = "stream-broken",
                       .severity = Severity::warning,
                       .message = fmt::format("{} broke off, or had damaged frames: {}", title, cause),
                       .help = "check the connection; what had come until then was used",
                       .examples = {{.file = name_}}});
}

}  // namespace lanner
