#include "lanner/video/decoder.h"

#include <fmt/format.h>

#include <cmath>

#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

int type_for(const std::string& pixel_format) {
  for (const char* start : {"yuva", "rgba", "bgra", "argb", "abgr", "gbrap", "ya", "pal8"}) {
    if (pixel_format.starts_with(start)) return CV_8UC4;
  }
  return pixel_format.starts_with("gray") && pixel_format != "gray" ? CV_16UC1 : CV_8UC3;
}

/// The size of a frame's pixels. `scaling` says the same to ffmpeg.
cv::Size reduced_size(Size shown, int enough_side) {
  const int factor = enough_side > 0 ? std::max(1, std::max(shown.width, shown.height) / enough_side) : 1;
  return {(shown.width - 1) / factor + 1, (shown.height - 1) / factor + 1};
}

std::string scaling(int enough_side) {
  const std::string width = "max(1,trunc(iw*sar+0.5))";
  const std::string factor = enough_side > 0 ? fmt::format("max(1,trunc(max({},ih)/{}))", width, enough_side) : "1";
  return fmt::format("scale=w='ceil({0}/{1})':h='ceil(ih/{1})':eval=frame", width, factor);
}

std::vector<std::string> decoding_words(std::vector<std::string> input, const FrameOptions& options, int type) {
  const bool saves_memory = options.enough_side > 0;
  const std::string threads = std::to_string(saves_memory ? 1 : options.threads);
  const char* format = type == CV_8UC4 ? "rgba" : type == CV_16UC1 ? "gray16le" : "rgb24";
  input.insert(input.begin(), {"-hide_banner", "-nostats", "-nostdin", "-v", "repeat+level+info", "-threads", threads,
                               "-filter_threads", "1"});
  // Raw frames have no header, so `showinfo` tells of each in the log, before its pixels are written.
  input.insert(input.end(),
               {"-map",
                "0:V:0",
                "-map_metadata",
                "-1",
                "-map_chapters",
                "-1",
                "-vf",
                fmt::format("settb=AVTB,showinfo=checksum=0,{},format={}", scaling(options.enough_side), format),
                "-fps_mode",
                "passthrough",
                "-enc_time_base",
                "1:1000000",
                "-noautoscale",
                "-threads",
                "1",
                "-thread_queue_size",
                "1",
                "-flush_packets",
                "1",
                "-f",
                "rawvideo",
                "pipe:1"});
  return input;
}

/// The numbers after `key`, as in "sar:4/3" or "s:640x480"; 0 for one that is not there.
std::array<double, 2> numbers_after(std::string_view line, std::string_view key) {
  const std::string_view rest = trim(line.substr(std::min(line.size() - key.size(), line.find(key)) + key.size()));
  const auto fields = split_fields(rest.substr(0, rest.find(' ')), "/x");
  std::array<double, 2> numbers{};
  for (size_t i = 0; i < std::min<size_t>(2, fields.size()); ++i) numbers.at(i) = parse_number(fields[i]).value_or(0);
  return numbers;
}

}  // namespace

Decoder::Decoder(std::vector<std::string> input, const FrameOptions& options, const std::string& pixel_format,
                 bool shares_input)
    : options_(options),
      type_(type_for(pixel_format)),
      program_("ffmpeg", decoding_words(std::move(input), options, type_), shares_input) {}

void Decoder::read_log() {
  constexpr double usual_interval = 1.0 / 25;
  for (const std::string& line : program_.new_log_lines()) {
    is_endless_ |= !has_begun_ && line.starts_with("[info]   Duration: N/A");
    has_begun_ |= line == "[info] Stream mapping:";
    if (has_begun_ && contains(line, " pts_time:") && contains(line, " sar:")) {
      const auto [width, height] = numbers_after(line, " s:");
      const auto [across, down] = numbers_after(line, " sar:");
      const double shown = std::max(1.0, std::trunc(width * (across > 0 && down > 0 ? across / down : 1) + 0.5));
      last_seconds_ = contains(line, "pts_time:NOPTS") ? last_seconds_ + (count_ > 0 ? usual_interval : 0)
                                                       : numbers_after(line, " pts:")[0] / 1e6;
      announced_.push_back({{}, count_++, last_seconds_, {static_cast<int>(shown), static_cast<int>(height)}});
    }
    for (const std::string_view level : {"[error] ", "[fatal] "}) {
      // The writer of raw frames complains of their times, which it does not use.
      const size_t at = line.find(level);
      if (at != std::string::npos && !contains(line, "non monotonically")) error_ = line.substr(at + level.size());
    }
  }
}

std::optional<Frame> Decoder::next() {
  cv::Mat samples;
  samples.allocator = cv::Mat::getStdAllocator();  // a live stream's frames come whatever the model is doing
  while (program_.has_output()) {
    read_log();
    peak_bytes_ = std::max<int64_t>(peak_bytes_, program_.peak_bytes());
    if (announced_.empty()) throw std::logic_error("ffmpeg wrote a frame that its log does not tell of");
    Frame frame = announced_.front();
    announced_.pop_front();
    samples.create(reduced_size(frame.size, options_.enough_side), type_);
    if (!program_.read({samples.ptr<char>(), samples.total() * samples.elemSize()})) break;
    if (frame.number % std::max(1, options_.step) != 0) continue;
    frame.pixels = as_rgb(samples, options_.range);
    return frame;
  }
  return std::nullopt;
}

std::optional<std::string> Decoder::finish() {
  const bool succeeded = program_.finish();
  read_log();
  return succeeded ? error_ : error_.value_or("ffmpeg was ended");
}

}  // namespace lanner
