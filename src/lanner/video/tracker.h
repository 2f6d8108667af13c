#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "lanner/geometry/instance.h"

namespace lanner {

/// Follows objects from frame to frame, as in "ByteTrack: Multi-Object Tracking by Associating Every Detection Box"
/// (Zhang and others, 2022): sure detections start and continue tracks, and doubtful ones only continue them.
class Tracker {
 public:
  /// Detections below this are of no use.
  static constexpr double least_score = 0.1;

  Tracker(std::function<bool(const Instance&)> is_sure, double frames_per_second)
      : is_sure_(std::move(is_sure)), rate_(frames_per_second) {}

  /// Gives each detection's track, from 1, or 0 for one that has none. After the first frame, an object gets its track
  /// when it is seen a second time. `frame` must rise, and may skip numbers.
  std::vector<int> update(std::span<const Instance> detections, int64_t frame);

  /// The tracks so far, by the class that each has mostly had.
  std::map<int, int64_t> counts() const;

 private:
  /// A Kalman filter of one coordinate that moves at a steady speed.
  struct Motion {
    double position = 0;
    double speed = 0;
    double position_variance = 0;
    double covariance = 0;
    double speed_variance = 0;

    void predict(double frames, double scale);
    void correct(double seen, double scale);
  };

  struct Track {
    std::array<Motion, 4> motions;  ///< of the centre's x and y, the width and the height
    int id = 0;                     ///< 0 until it is confirmed
    int64_t seen_in = 0;
    int misses = 0;  ///< since then, in frames that were looked at
    std::map<int, double> class_scores;

    Track(const Instance& detection, int64_t frame);
    Box box() const;
    int class_index() const;
    void predict(double frames);
    void correct(const Instance& detection, int64_t frame);
  };

  std::function<bool(const Instance&)> is_sure_;
  double rate_;
  std::vector<Track> tracks_;
  std::map<int, int64_t> ended_;
  int64_t frame_ = -1;
  int last_id_ = 0;
};

}  // namespace lanner
