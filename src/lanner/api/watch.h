#pragma once

#include <deque>

#include "lanner/api/find.h"
#include "lanner/video/stream.h"
#include "lanner/video/tracker.h"

namespace lanner {

struct WatchOptions {
  DetectOptions detection;
  int frame_step = 0;  ///< as FrameOptions::step
  bool track = false;
  std::optional<CountingLine> line;  ///< whose crossings are counted; it implies `track`
  int threads = 0;                   ///< for ffmpeg; 0 for every core
  int64_t memory_bytes = 0;          ///< the model's budget, which ffmpeg must share; 0 for none
  bool may_reduce_frames = false;    ///< under a budget, where the caller does not need each of their pixels
  /// What the caller will take of the budget for frames whose pixels have this size.
  std::function<int64_t(Size)> caller_bytes = [](Size) { return 0; };
};

/// A tracker for one model's detections, for which each class's threshold tells the sure ones from the doubtful.
class Tracking {
 public:
  Tracking(const ModelDescription& model, const DetectOptions& options, std::optional<CountingLine> line = {});

  /// What to detect with, so that the doubtful objects are found too.
  const DetectOptions& detection() const { return detection_; }
  /// Leaves the objects that are sure or on a track, each with its `track_id` and its track's class. Throws a usage
  /// error if the line misses the first picture.
  void follow(std::vector<Instance>& objects, double seconds, Size picture);
  const Tracker& tracker() const { return tracker_; }

  /// The rate at which still pictures count as a video.
  static constexpr double pictures_a_second = 30;

 private:
  DetectOptions detection_;
  std::optional<CountingLine> line_;
  Tracker tracker_;
};

struct FrameDetections {
  Frame frame;
  ImageDetections found;
};

/// Detects objects in a video file or a stream, frame after frame, in bounded memory.
class Watcher {
 public:
  /// `model` must outlive it.
  Watcher(const Predictor& model, const fs::path& source, WatchOptions options);

  /// Nothing at the end. A request to stop ends a stream, and throws `stopped` for a file.
  std::optional<FrameDetections> next(const Observer& observer);

  /// A file's path, or the `safe_name` of a stream.
  const std::string& name() const { return name_; }
  /// Roughly, how long it is; 0 where that is not known.
  double seconds() const { return source_->seconds(); }
  /// Null unless it tracks.
  const Tracker* tracker() const { return tracking_ ? &tracking_->tracker() : nullptr; }

 private:
  std::vector<Frame> read_some(const Observer& observer);
  int64_t bytes_beside_the_model(const Frame& frame) const;
  void detect_in(const std::vector<Frame>& frames, const Observer& observer);

  const Predictor& model_;
  WatchOptions options_;
  bool is_stream_;
  std::string name_;
  std::optional<Tracking> tracking_;
  std::unique_ptr<FrameSource> source_;
  std::deque<FrameDetections> ready_;
  std::set<std::string> warned_codes_;
};

}  // namespace lanner
