#include "lanner/video/tracker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lanner/geometry/assignment.h"

namespace lanner {
namespace {

// Standard deviations, as shares of the object's side: of a detection's error, and of a frame's change in the position
// and in the speed.
constexpr double detection_noise = 1.0 / 20;
constexpr double position_noise = 1.0 / 40;
constexpr double speed_noise = 1.0 / 60;
constexpr double size_steadiness = 0.2;  ///< those two for a side, beside the centre's

constexpr double lost_seconds = 1.5;
constexpr int fewest_misses = 3;  ///< before a track ends, however few frames are looked at

double square(double value) { return value * value; }

/// From 0 to 1. Where objects cross, their sizes tell them apart.
float likeness(const Box& a, const Box& b) {
  const auto gap = [](float one, float other) { return square(std::log(std::max(one, 1.0F) / std::max(other, 1.0F))); };
  return static_cast<float>(1 / (1 + 6 * (gap(a.width(), b.width()) + gap(a.height(), b.height()))));
}

std::array<double, 4> coordinates_of(const Box& box) {
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, box.width(), box.height()};
}

}  // namespace

void Tracker::Motion::predict(double frames, double scale) {
  position += frames * speed;
  position_variance += frames * (2 * covariance + frames * speed_variance + square(position_noise * scale));
  covariance += frames * speed_variance;
  speed_variance += frames * square(speed_noise * scale);
}

void Tracker::Motion::correct(double seen, double scale) {
  const double total = position_variance + square(detection_noise * scale);
  const double error = seen - position;
  position += position_variance / total * error;
  speed += covariance / total * error;
  speed_variance -= square(covariance) / total;
  covariance *= 1 - position_variance / total;
  position_variance *= 1 - position_variance / total;
}

Tracker::Track::Track(const Instance& detection, int64_t frame)
    : seen_in(frame), class_scores{{detection.class_index, detection.score}} {
  const auto seen = coordinates_of(detection.box);
  for (size_t i = 0; i < motions.size(); ++i) {
    const double scale = std::max(1.0, seen[2 + i % 2]);
    motions[i] = {.position = seen[i],
                  .position_variance = square(2 * detection_noise * scale),
                  .speed_variance = i < 2 ? square(20 * speed_noise * scale) : square(2 * speed_noise * scale)};
  }
}

Box Tracker::Track::box() const {
  const auto edge = [&](size_t axis, double side) {
    return static_cast<float>(motions[axis].position + side * std::max(0.0, motions[2 + axis].position) / 2);
  };
  return {edge(0, -1), edge(1, -1), edge(0, 1), edge(1, 1)};
}

int Tracker::Track::class_index() const {
  return std::ranges::max_element(class_scores, {}, [](const auto& one) { return one.second; })->first;
}

void Tracker::Track::predict(double frames) {
  if (misses > 0) motions[2].speed = motions[3].speed = 0;  // a hidden object keeps its size
  for (size_t i = 0; i < motions.size(); ++i)
    motions[i].predict(frames, (i < 2 ? 1 : size_steadiness) * std::max(1.0, motions[2 + i % 2].position));
}

void Tracker::Track::correct(const Instance& detection, int64_t frame) {
  const auto seen = coordinates_of(detection.box);
  for (size_t i = 0; i < motions.size(); ++i) motions[i].correct(seen[i], std::max(1.0, seen[2 + i % 2]));
  class_scores[detection.class_index] += detection.score;
  seen_in = frame;
}

std::vector<int> Tracker::update(std::span<const Instance> detections, int64_t frame) {
  const int64_t before = std::exchange(frame_, frame);
  for (Track& track : tracks_) track.predict(static_cast<double>(frame - before));

  std::vector<int> ids(detections.size());
  const auto associate = [&](bool sure, float least_overlap, const auto& takes_part) {
    std::vector<Track*> rows;
    std::vector<size_t> columns;
    for (Track& track : tracks_) {
      if (track.seen_in != frame && takes_part(track)) rows.push_back(&track);
    }
    for (size_t i = 0; i < detections.size(); ++i) {
      if (ids[i] == 0 && is_sure_(detections[i]) == sure && (sure || detections[i].score >= least_score))
        columns.push_back(i);
    }
    std::vector<float> costs;
    for (const Track* track : rows) {
      const Box expected = track->box();
      const int own_class = track->class_index();
      for (const size_t i : columns) {
        // Detectors mistake an object's class now and then, so another class only lessens the overlap.
        const float overlap = iou(expected, detections[i].box) * (detections[i].class_index == own_class ? 1 : 0.6F);
        const float staleness = 1 + static_cast<float>(track->misses) / 20;
        costs.push_back(std::min(0.0F, least_overlap - overlap) * likeness(expected, detections[i].box) / staleness);
      }
    }
    const std::vector<int64_t> chosen = cheapest_assignment(costs, std::ssize(rows), std::ssize(columns));
    for (size_t row = 0; row < rows.size(); ++row) {
      if (chosen[row] < 0 || costs[row * columns.size() + chosen[row]] == 0) continue;
      const size_t i = columns[chosen[row]];
      rows[row]->correct(detections[i], frame);
      if (rows[row]->id == 0) rows[row]->id = ++last_id_;
      ids[i] = rows[row]->id;
    }
  };
  associate(true, 0.25F, [](const Track& track) { return track.id != 0; });
  // Unlike in the paper, a lost track takes a doubtful detection too: that is how an object comes out from behind
  // another.
  associate(false, 0.35F, [](const Track& track) { return track.id != 0; });
  associate(true, 0.3F, [](const Track& track) { return track.id == 0; });
  associate(false, 0.4F, [](const Track& track) { return track.id == 0; });

  for (Track& track : tracks_) track.misses = track.seen_in == frame ? 0 : track.misses + 1;
  std::erase_if(tracks_, [&](const Track& track) {
    const bool is_lost =
        track.misses >= fewest_misses && static_cast<double>(frame - track.seen_in) > lost_seconds * rate_;
    if (is_lost) ++ended_[track.class_index()];
    return is_lost || track.id == 0;
  });
  for (size_t i = 0; i < detections.size(); ++i) {
    if (ids[i] != 0 || !is_sure_(detections[i])) continue;
    Track& track = tracks_.emplace_back(detections[i], frame);
    if (before < 0) ids[i] = track.id = ++last_id_;
  }
  return ids;
}

std::map<int, int64_t> Tracker::counts() const {
  std::map<int, int64_t> counts = ended_;
  for (const Track& track : tracks_) {
    if (track.id != 0) ++counts[track.class_index()];
  }
  return counts;
}

}  // namespace lanner
