#include "lanner/api/watch.h"

#include <fmt/format.h>

#include "lanner/base/address.h"
#include "lanner/base/units.h"

namespace lanner {
namespace {

void require_in_picture(const CountingLine& line, Size picture) {
  const double across = picture.width;
  const double down = picture.height;
  const auto [left, right] = std::minmax(line.from.x, line.to.x);
  const auto [top, bottom] = std::minmax(line.from.y, line.to.y);
  const auto [least, most] =
      std::minmax({line.beyond({0, 0}), line.beyond({across, 0}), line.beyond({0, down}), line.beyond({across, down})});
  if (right > 0 && left < across && bottom > 0 && top < down && least < 0 && most > 0) return;
  fail(Failure::usage, "bad-value",
       fmt::format("--line does not pass through the picture, which is {} x {}", picture.width, picture.height),
       fmt::format("give its ends in pixels, as in --line {0},0,{0},{1}", picture.width / 2, picture.height));
}

}  // namespace

Tracking::Tracking(const ModelDescription& model, const DetectOptions& options, std::optional<CountingLine> line)
    : detection_(options),
      line_(line),
      tracker_([thresholds = class_thresholds_for(model, options.thresholds)](
                   const Instance& one) { return one.score >= thresholds[one.class_index]; },
               line) {
  detection_.complete_from = std::ranges::min(class_thresholds_for(model, options.thresholds));
  detection_.thresholds = {std::min(Tracker::least_score, detection_.complete_from)};
}

void Tracking::follow(std::vector<Instance>& objects, double seconds, Size picture) {
  if (line_ && tracker_.picture() == Size()) require_in_picture(*line_, picture);
  for (size_t i = 0; const auto [id, class_index] : tracker_.update(objects, seconds, picture)) {
    objects[i].track_id = id;
    objects[i++].class_index = class_index;
  }
  std::erase_if(objects, [](const Instance& one) { return one.track_id == 0; });
}

Watcher::Watcher(const Predictor& model, const fs::path& source, WatchOptions options)
    : model_(model),
      options_(std::move(options)),
      is_stream_(is_stream_name(source)),
      name_(safe_name(source.native())) {
  const ModelDescription& description = model.description();
  require_sound(description, options_.detection);  // before a camera is opened
  if (options_.track || options_.line) tracking_.emplace(description, options_.detection, options_.line);
  FrameOptions frames{options_.frame_step, description.pixel_range, options_.memory_bytes > 0 ? 1 : options_.threads};
  if (options_.memory_bytes > 0 && options_.may_reduce_frames &&
      options_.detection.tile.value_or(description.tile) == 0)
    frames.enough_side = std::max(1280, description.size.long_side);
  source_ = is_stream_ ? open_stream(source, frames) : open_recording(source, frames);
}

std::vector<Frame> Watcher::read_some(const Observer& observer) {
  const size_t frames_at_once = is_stream_ || options_.memory_bytes > 0 ? 1 : 8;
  std::vector<Frame> frames;
  while (frames.size() < frames_at_once) {
    std::optional<Frame> frame = source_->next(observer);
    if (!frame) break;
    frames.push_back(std::move(*frame));
  }
  return frames;
}

/// ffmpeg may not have filled its queues yet. Some more frames are held here.
int64_t Watcher::bytes_beside_the_model(const Frame& frame) const {
  const Size given{frame.pixels.cols, frame.pixels.rows};
  const int64_t measured = source_->decoder_bytes();
  const int64_t least = 40 * mebibyte + 6 * pixel_count(frame.size) + 21 * pixel_count(given);
  return (measured > 0 ? std::max(measured, least) : 0) + (is_stream_ ? 9 : 3) * pixel_count(given) +
         options_.caller_bytes(given);
}

void Watcher::detect_in(const std::vector<Frame>& frames, const Observer& observer) {
  std::vector<ImageFile> images;
  for (const Frame& frame : frames) images.push_back(frame.image(name_));
  Observer quiet{.diagnostic = [&](const Diagnostic& one) {
    if (warned_codes_.insert(one.code).second) observer.diagnostic(one);
  }};
  if (!is_stream_) quiet.stop_requested = observer.stop_requested;
  DetectOptions detection = tracking_ ? tracking_->detection() : options_.detection;
  if (options_.memory_bytes > 0) detection.kept_bytes = bytes_beside_the_model(frames[0]);
  try {
    std::vector<ImageDetections> found = detect_objects(model_, images, detection, quiet);
    for (size_t i = 0; i < frames.size(); ++i) {
      if (found[i].unreadable) throw Error(found[i].unreadable.value());
      ready_.push_back({frames[i], std::move(found[i])});
    }
  } catch (const Error& error) {
    Diagnostics diagnostics = error.diagnostics();
    if (diagnostics[0].code != "not-enough-memory" || detection.kept_bytes == 0) throw;
    diagnostics[0].message +=
        fmt::format(", of which the frames of {}, at {} x {}, take {}", name_, frames[0].size.width,
                    frames[0].size.height, format_bytes(detection.kept_bytes));
    throw Error(error.failure(), diagnostics);
  }
}

std::optional<FrameDetections> Watcher::next(const Observer& observer) {
  if (ready_.empty()) {
    const std::vector<Frame> frames = read_some(observer);
    if (frames.empty()) return std::nullopt;
    detect_in(frames, observer);
  }
  FrameDetections first = std::move(ready_.front());
  ready_.pop_front();
  if (tracking_) tracking_->follow(first.found.objects, first.frame.seconds, first.frame.size);
  return first;
}

}  // namespace lanner
