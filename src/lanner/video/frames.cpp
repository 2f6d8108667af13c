#include "lanner/video/frames.h"

#include <fmt/format.h>

#include "lanner/dataset/input/text.h"
#include "lanner/imaging/pages.h"
#include "lanner/video/decoder.h"
#include "lanner/video/file_kind.h"

namespace lanner {
namespace {

[[noreturn]] void refuse_video(const fs::path& file, std::string_view cause) {
  fail(Failure::refused, "damaged-video",
       fmt::format("cannot decode {}: {}", file.string(), cause.empty() ? "it has no frames" : trim(cause)),
       "copy the file again from its source, or convert it to MP4", {.file = file});
}

class VideoReader final : public FrameSource {
 public:
  VideoReader(fs::path file, const VideoFacts& facts, const FrameOptions& options)
      : file_(std::move(file)), seconds_(facts.seconds), decoder_(file_input(file_), options, facts.pixel_format) {}

  std::optional<Frame> next(const Observer& observer) override {
    if (has_ended_) return std::nullopt;
    if (auto frame = decoder_.next()) {
      any_frame_ = true;
      return frame;
    }
    has_ended_ = true;
    const std::optional<std::string> error = decoder_.finish();
    if (!any_frame_) refuse_video(file_, error.value_or(""));
    if (!error) return std::nullopt;
    observer.diagnostic(
        {.code = "damaged-video",
         .severity = Severity::warning,
         .message = fmt::format("some frames of {} may be wrong or missing: {}", file_.string(), *error),
         .help = "copy the file again from its source",
         .examples = {{.file = file_}}});
    return std::nullopt;
  }

  double seconds() const override { return seconds_; }
  int64_t decoder_bytes() const override { return decoder_.peak_bytes(); }

 private:
  fs::path file_;
  double seconds_;
  Decoder decoder_;
  bool any_frame_ = false;
  bool has_ended_ = false;
};

class PageReader final : public FrameSource {
 public:
  PageReader(const fs::path& file, std::vector<Page> pages, const FrameOptions& options)
      : pages_(std::move(pages)), options_(options), decoder_(file) {}

  std::optional<Frame> next(const Observer& /*observer*/) override {
    if (number_ >= std::ssize(pages_)) return std::nullopt;
    const int64_t number = std::exchange(number_, number_ + std::max(1, options_.step));
    const cv::Mat pixels = decoder_.decode(pages_[number], options_.range);
    return Frame{pixels, number, pages_[number].seconds, {pixels.cols, pixels.rows}};
  }

  double seconds() const override { return pages_.back().seconds; }

 private:
  std::vector<Page> pages_;
  FrameOptions options_;
  PageDecoder decoder_;
  int64_t number_ = 0;
};

}  // namespace

std::unique_ptr<FrameSource> open_recording(const fs::path& file, const FrameOptions& options) {
  if (std::vector<Page> pages = pages_in(file); pages.size() > 1)
    return std::make_unique<PageReader>(file, std::move(pages), options);
  const VideoFacts facts = probe_video(file);
  if (!facts.has_video) refuse_video(file, facts.complaint);
  return std::make_unique<VideoReader>(file, facts, options);
}

}  // namespace lanner
