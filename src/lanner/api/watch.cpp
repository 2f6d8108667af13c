#include "lanner/api/watch.h"

namespace lanner {

Tracking::Tracking(const ModelDescription& model, const FindOptions& options, double frames_per_second)
    : finding_(options),
      tracker_([thresholds = class_thresholds_for(model, options)](
                   const Instance& one) { return one.score >= thresholds[one.class_index]; },
               frames_per_second) {
  finding_.threshold = std::min(Tracker::least_score, std::ranges::min(class_thresholds_for(model, options)));
  finding_.class_thresholds.clear();
}

void Tracking::follow(std::vector<Instance>& objects, int64_t frame) {
  const std::vector<int> ids = tracker_.update(objects, frame);
  for (size_t i = 0; i < ids.size(); ++i) objects[i].track_id = ids[i];
  std::erase_if(objects, [](const Instance& one) { return one.track_id == 0; });
}

Watcher::Watcher(const Predictor& model, const fs::path& source, WatchOptions options)
    : model_(model), options_(std::move(options)), name_(source) {
  class_thresholds_for(model.description(), options_.finding);  // to refuse bad values before a camera is opened
  if (!is_stream_name(source)) {
    file_ = std::make_unique<VideoReader>(source);
    return;
  }
  stream_ = std::make_unique<StreamReader>(source, options_.frame_step);
  name_ = stream_->name();
}

std::vector<Frame> Watcher::read_some(const Observer& observer) {
  constexpr size_t frames_at_once = 8;
  std::vector<Frame> frames;
  if (stream_) {
    if (auto frame = stream_->next(observer)) frames.push_back(std::move(*frame));
    return frames;
  }
  while (frames.size() < frames_at_once) {
    const cv::Mat pixels = file_->next(observer);
    if (pixels.empty()) break;
    if (const int64_t number = frames_read_++; number % std::max(1, options_.frame_step) == 0)
      frames.push_back({pixels, number, static_cast<double>(number) / frames_per_second()});
  }
  return frames;
}

std::optional<FrameDetections> Watcher::next(const Observer& observer) {
  if (ready_.empty()) {
    const std::vector<Frame> frames = read_some(observer);
    if (frames.empty()) return std::nullopt;
    if (options_.track && !tracking_) tracking_.emplace(model_.description(), options_.finding, frames_per_second());
    std::vector<ImageFile> images;
    for (const Frame& frame : frames) images.push_back(held_image(frame.pixels));
    Observer quiet{.diagnostic = observer.diagnostic};
    if (file_) quiet.stop_requested = observer.stop_requested;
    auto found = detect_objects(model_, images, tracking_ ? tracking_->finding() : options_.finding, quiet);
    for (size_t i = 0; i < frames.size(); ++i) ready_.push_back({frames[i], std::move(found[i])});
  }
  FrameDetections first = std::move(ready_.front());
  ready_.pop_front();
  if (tracking_) tracking_->follow(first.found.objects, first.frame.number);
  return first;
}

}  // namespace lanner
