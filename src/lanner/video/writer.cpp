#include "lanner/video/writer.h"

#include <fmt/format.h>
#include <opencv2/imgproc.hpp>

#include "lanner/base/diagnostic.h"
#include "lanner/base/packing.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

constexpr uint32_t ticks_a_second = 90'000;

/// Within H.264's limits, whose sides are even.
Size encoded_size(Size frame, int longest_side) {
  constexpr double most_pixels = 3840 * 2160;
  const double scale = std::min({1.0, 1.0 * longest_side / std::max(frame.width, frame.height),
                                 std::sqrt(most_pixels / static_cast<double>(pixel_count(frame)))});
  const auto side = [&](int pixels) { return std::max(16, (static_cast<int>(pixels * scale) + 1) / 2 * 2); };
  return {side(frame.width), side(frame.height)};
}

/// IVF is the simplest container in which each raw frame has a time. Its numbers are little-endian.
std::string ivf_header(cv::Size size) {
  std::string header = "DKIF";
  pack(header, std::array<uint16_t, 2>{0, 32});
  header += "I420";
  pack(header, std::array{static_cast<uint16_t>(size.width), static_cast<uint16_t>(size.height)});
  pack(header, std::array<uint32_t, 4>{ticks_a_second, 1, 0, 0});
  return header;
}

/// Each package of Lanner has an ffmpeg with OpenH264. A system's own has x264 instead.
std::vector<std::string> encoder_words() {
  PipedProgram help("ffmpeg", {"-v", "quiet", "-h", "encoder=libopenh264"});
  if (!help.read_line().starts_with("Encoder"))
    return {"-c:v", "libx264", "-preset", "veryfast", "-tune", "zerolatency"};
  return {"-c:v", "libopenh264", "-profile:v", "high", "-b:v", "100M", "-qmin", "22", "-qmax", "22", "-g", "100"};
}

}  // namespace

int64_t VideoWriter::bytes_for(Size frame, int longest_side) {
  return 8 * mebibyte + 22 * pixel_count(encoded_size(frame, longest_side));
}

void VideoWriter::start(Size frame) {
  const Size size = encoded_size(frame, longest_side_);
  size_ = {size.width, size.height};
  std::vector<std::string> words = encoder_words();
  words.insert(words.begin(), {"-v", "error", "-probesize", "32", "-f", "ivf", "-i", "pipe:0"});
  // OpenCV's YUV is that of BT.601, which a player would not assume of a large picture.
  words.insert(words.end(), {"-vf", "setparams=colorspace=smpte170m:range=tv", "-threads", "1", "-fps_mode",
                             "passthrough", "-enc_time_base", fmt::format("1:{}", ticks_a_second), "-f", "mp4", "-y",
                             "file:" + output_.partial_file().string()});
  encoder_.emplace("ffmpeg", words);
  send(ivf_header(size_));
}

void VideoWriter::add(const cv::Mat& frame, double seconds) {
  if (!encoder_) start({frame.cols, frame.rows});
  // A side that was only made even is padded, so that nothing blurs.
  double scale = std::min(1.0 * size_.width / frame.cols, 1.0 * size_.height / frame.rows);
  if (scale > 1 && std::min(size_.width - frame.cols, size_.height - frame.rows) <= 1) scale = 1;
  cv::Mat fitted;
  cv::resize(frame, fitted, {std::max(1, cvRound(frame.cols * scale)), std::max(1, cvRound(frame.rows * scale))}, 0, 0,
             scale < 1 ? cv::INTER_AREA : cv::INTER_LINEAR);
  const cv::Size gap = size_ - fitted.size();
  cv::copyMakeBorder(fitted, fitted, gap.height / 2, gap.height - gap.height / 2, gap.width / 2,
                     gap.width - gap.width / 2, cv::BORDER_CONSTANT);
  cv::cvtColor(fitted, fitted, cv::COLOR_RGB2YUV_I420);

  // Time may stand still or run backwards where recordings were joined.
  const int64_t step = std::llround((seconds - std::exchange(last_seconds_, seconds)) * ticks_a_second);
  ticks_ = ticks_ < 0 ? 0 : ticks_ + (step > 0 ? step : ticks_a_second / 25);
  std::string header;
  pack(header, static_cast<uint32_t>(fitted.total()));
  pack(header, ticks_);
  send(header);
  send({fitted.ptr<char>(), fitted.total()});
}

void VideoWriter::send(std::span<const char> bytes) {
  if (!encoder_.value().write(bytes)) give_up();
}

void VideoWriter::commit() {
  if (!encoder_) return;
  if (!encoder_->finish()) give_up();
  output_.commit();
}

void VideoWriter::give_up() {
  encoder_.value().finish();
  const std::vector<std::string> log = encoder_.value().new_log_lines();
  fail(Failure::refused, "cannot-write",
       fmt::format("cannot write {}: {}", file_.string(), log.empty() ? "ffmpeg was ended" : log.back()),
       "free some space or choose another folder; --no-pictures writes no video", {.file = file_});
}

}  // namespace lanner
