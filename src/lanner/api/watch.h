#pragma once

#include <deque>

#include "lanner/api/find.h"
#include "lanner/video/stream.h"
#include "lanner/video/tracker.h"
#include "lanner/video/video.h"

namespace lanner {

struct WatchOptions {
  FindOptions finding;
  int frame_step =
      0;  ///< every so many frames are looked at; 0 for all of a recording, and the newest of a live stream
  bool track = false;
};

/// A tracker for one model's detections, for which each class's threshold tells the sure ones from the doubtful.
class Tracking {
 public:
  Tracking(const ModelDescription& model, const FindOptions& options, double frames_per_second = 30);

  /// What to detect with, so that the doubtful objects are found too.
  const FindOptions& finding() const { return finding_; }
  /// Leaves the objects that are on a track, each with its `track_id`.
  void follow(std::vector<Instance>& objects, int64_t frame);
  Tracker& tracker() { return tracker_; }
  std::map<int, int64_t> counts() const { return tracker_.counts(); }

 private:
  FindOptions finding_;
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

  /// A file's path, or a stream's address without any password.
  const std::string& name() const { return name_; }
  /// A stream's is known once a frame has come.
  double frames_per_second() const { return file_ ? file_->frames_per_second() : stream_->frames_per_second(); }
  /// Roughly; 0 where that is not known.
  double frames() const { return file_ ? file_->frames() : 0; }
  /// Of the tracks so far, by class.
  std::map<int, int64_t> counts() const { return tracking_ ? tracking_->counts() : std::map<int, int64_t>(); }

 private:
  std::vector<Frame> read_some(const Observer& observer);

  const Predictor& model_;
  WatchOptions options_;
  std::unique_ptr<VideoReader> file_;
  std::unique_ptr<StreamReader> stream_;
  std::string name_;
  int64_t frames_read_ = 0;
  std::optional<Tracking> tracking_;
  std::deque<FrameDetections> ready_;
};

}  // namespace lanner
