#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "lanner/geometry/counting_line.h"
#include "lanner/geometry/instance.h"
#include "lanner/video/association.h"

namespace lanner {

/// By class index. A track counts once, under the class that it has mostly had.
struct TrackCounts {
  std::map<int, int64_t> tracks;
  std::map<int, std::array<int64_t, 2>> crossings;  ///< of the line, forward and backward
  int64_t brief_tracks = 0;                         ///< that have an id, but were seen too seldom to count

  TrackCounts& operator+=(const TrackCounts& other);
};

/// What a tracker says of a detection.
struct Tracked {
  int id = 0;  ///< from 1; 0 for a doubtful detection that continues no track
  int class_index = 0;
};

/// Follows objects from frame to frame. As in "ByteTrack: Multi-Object Tracking by Associating Every Detection Box"
/// (Zhang and others, 2022), sure detections start and continue tracks, and doubtful ones only continue them. An object
/// need not overlap itself: it may move as the whole scene does, as its neighbour does, or leap alone.
class Tracker {
 public:
  /// Doubtful detections below this are of no use.
  static constexpr double least_score = 0.1;

  /// `line` is in the pixels of the first frame.
  explicit Tracker(std::function<bool(const Instance&)> is_sure, std::optional<CountingLine> line = {})
      : is_sure_(std::move(is_sure)), line_(line) {}

  /// Every sure detection gets an id, and its track's class so far. `picture` may be empty, or change.
  std::vector<Tracked> update(std::span<const Instance> detections, double seconds, Size picture);

  TrackCounts counts() const;
  /// The class of a track, by all of its frames so far.
  int class_of(int id) const { return classes_.at(id - 1); }
  /// The size of the first frame.
  Size picture() const { return picture_; }

 private:
  struct Track {
    BoxMotion motion;
    int id = 0;
    double seen_at = 0;
    int misses = 0;  ///< since then, in looks
    Point drift;     ///< of the scene since then
    int looks = 1;   ///< from its first sighting to its last
    int sure_looks = 1;
    bool is_plausible = false;  ///< it has moved as something was expected to
    bool is_counted = false;
    std::map<int, double> votes;
    std::optional<Point> last_aside;  ///< where it was last seen clear of the line
    std::array<int64_t, 2> crossings{};
    std::shared_ptr<const Skeleton> skeleton;

    /// A row takes its track's class, whose points it must then have.
    bool may_take(const Instance& detection) const;
  };

  /// One frame's detections, and what has become of them.
  struct Look {
    std::span<const Instance> detections;
    std::vector<ClassSighting> sightings;
    std::vector<Tracked> results;
    double seconds = 0;  ///< since the last
    std::optional<Point> scene_step;
    Point jolt;  ///< by which that differs from the last look's
  };

  ClassSighting expected(const Track& track) const { return {track.motion.expected(), class_of(track.id)}; }
  bool is_in_view(const Box& box) const;
  Point neighbours_velocity(const Track& track) const;
  void follow_the_scene(Look& look);
  std::vector<ClassSighting> guesses_of(const Track& track, const Look& look) const;
  void match_by_overlap(Look& look, bool sure, bool of_new_tracks, float least_overlap);
  void match_by_distance(Look& look);
  void continue_track(Track& track, Look& look, size_t index, bool is_a_leap);
  void note_crossing(Track& track, const Box& box) const;
  void end_lost_tracks();
  void add_to(TrackCounts& counts, const Track& track) const;

  std::function<bool(const Instance&)> is_sure_;
  std::optional<CountingLine> line_;
  Size picture_;
  std::vector<Track> tracks_;
  std::vector<int> classes_;  ///< by id, less one
  TrackCounts ended_;
  std::optional<double> last_time_;  ///< as it was given
  double now_ = 0;                   ///< which only rises
  double look_seconds_ = 1.0 / 25;
  Point last_velocity_;  ///< of the latest track to have had one
  std::optional<Point> scene_velocity_;
  std::vector<ClassSighting> last_sightings_;
};

}  // namespace lanner
