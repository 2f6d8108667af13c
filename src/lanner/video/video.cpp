#include "lanner/video/video.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "lanner/base/diagnostic.h"
#include "lanner/base/ownership.h"
#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

using Words = std::vector<std::string>;

/// So that no name is taken for an option or a URL, and no playlist leads off the machine.
Words reading(const fs::path& file, const Words& more) {
  Words words{"-v", "error", "-protocol_whitelist", "file", "-i", "file:" + file.string()};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

[[noreturn]] void refuse_video(const fs::path& file, const std::string& cause) {
  fail(Failure::refused, "damaged-video",
       fmt::format("cannot decode {}: {}", file.string(), cause.empty() ? "it has no frames" : cause),
       "copy the file again from its source, or convert it to MP4", {.file = file});
}

/// "30000/1001" or "2.5"; 0 for anything else.
double ratio_in(std::string_view text) {
  const auto parts = split_fields(text, "/");
  const double over = parts.size() == 2 ? parse_number(parts[1]).value_or(0) : 1;
  return parts.empty() || over <= 0 ? 0 : parse_number(parts[0]).value_or(0) / over;
}

}  // namespace

bool is_video_name(const fs::path& file) {
  static constexpr std::array suffixes{".mp4",  ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg",
                                       ".mpeg", ".wmv", ".flv", ".mts", ".3gp",  ".ogv"};
  return std::ranges::find(suffixes, fold(file.extension().string())) != suffixes.end() &&
         !file.filename().native().starts_with('.');
}

VideoReader::VideoReader(fs::path file) : file_(std::move(file)) {
  if (::access(file_.c_str(), R_OK) != 0) fail_to_read(file_, errno);
  PipedProgram probe("ffprobe",
                     reading(file_, {"-select_streams", "V:0", "-of", "default=noprint_wrappers=1", "-show_entries",
                                     "stream=avg_frame_rate,r_frame_rate:format=duration"}));
  std::map<std::string, double> facts;
  for (std::string line = probe.read_line(); !line.empty(); line = probe.read_line())
    facts[line.substr(0, line.find('='))] = ratio_in(line.substr(line.find('=') + 1));
  rate_ = facts["avg_frame_rate"] > 0 ? facts["avg_frame_rate"] : facts["r_frame_rate"];
  if (!probe.finish() || rate_ <= 0) refuse_video(file_, probe.complaint());
  frames_ = rate_ * facts["duration"];
  decoder_.emplace("ffmpeg", reading(file_, {"-nostdin", "-map", "0:V:0", "-vf", fmt::format("fps={}", rate_), "-f",
                                             "image2pipe", "-c:v", "ppm", "-pix_fmt", "rgb24", "pipe:1"}));
}

cv::Mat VideoReader::next(const Observer& observer) {
  if (!decoder_) return {};
  if (cv::Mat frame = decoder_->read_picture(); !frame.empty()) {
    any_frame_ = true;
    return frame;
  }
  const bool succeeded = decoder_->finish();
  const std::string complaint = decoder_->complaint();
  decoder_.reset();
  if (!any_frame_) refuse_video(file_, complaint);
  if (!succeeded || !complaint.empty()) {
    observer.diagnostic(
        {.code = "damaged-video",
         .severity = Severity::warning,
         .message = fmt::format("some frames of {} may be wrong or missing: {}", file_.string(), complaint),
         .help = "copy the file again from its source",
         .examples = {{.file = file_}}});
  }
  return {};
}

void VideoWriter::add(const cv::Mat& frame) {
  if (!encoder_) {
    encoder_.emplace("ffmpeg", Words{"-v",        "error",
                                     "-f",        "rawvideo",
                                     "-pix_fmt",  "rgb24",
                                     "-s",        fmt::format("{}x{}", frame.cols, frame.rows),
                                     "-r",        fmt::format("{}", rate_),
                                     "-i",        "pipe:0",
                                     "-vf",       "pad=ceil(iw/2)*2:ceil(ih/2)*2",
                                     "-pix_fmt",  "yuv420p",
                                     "-metadata", fmt::format("comment={}", drawing_mark),
                                     "-f",        "mp4",
                                     "-y",        "file:" + output_.partial_file().string()});
  }
  if (!encoder_->write({frame.ptr<char>(), frame.total() * 3})) give_up();
}

void VideoWriter::commit() {
  if (!encoder_) return;
  if (!encoder_->finish()) give_up();
  output_.commit();
}

void VideoWriter::give_up() {
  encoder_.value().finish();
  fail(Failure::refused, "cannot-write",
       fmt::format("cannot write {}: {}", file_.string(), encoder_.value().complaint()),
       "free some space or choose another folder; --no-pictures writes no video", {.file = file_});
}

}  // namespace lanner
