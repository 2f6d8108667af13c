#include "lanner/video/tracker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lanner/geometry/assignment.h"

namespace lanner {
namespace {

constexpr double lost_seconds = 1.5;
constexpr int fewest_misses = 3;  ///< before a track ends, however few frames are looked at

// A track counts if it was sure in this share of its looks, or of a long track's. Otherwise each doubtful object would
// count that passes its threshold just once.
constexpr double sure_share = 0.5;
constexpr int long_track = 100;

/// Pairs rows with columns for the greatest total worth, and tells of each pair that has any.
void pair_up(size_t rows, size_t columns, const std::function<float(size_t, size_t)>& worth,
             const std::function<void(size_t, size_t)>& take) {
  std::vector<float> costs;
  for (size_t i = 0; i < rows * columns; ++i) costs.push_back(-std::max(0.0F, worth(i / columns, i % columns)));
  const std::vector<int64_t> chosen =
      cheapest_assignment(costs, static_cast<int64_t>(rows), static_cast<int64_t>(columns));
  for (size_t row = 0; row < rows; ++row) {
    if (chosen[row] >= 0 && costs[row * columns + chosen[row]] < 0) take(row, chosen[row]);
  }
}

}  // namespace

TrackCounts& TrackCounts::operator+=(const TrackCounts& other) {
  for (const auto& [index, count] : other.tracks) tracks[index] += count;
  for (const auto& [index, both] : other.crossings)
    crossings[index] = {crossings[index][0] + both[0], crossings[index][1] + both[1]};
  brief_tracks += other.brief_tracks;
  return *this;
}

bool Tracker::Track::may_take(const Instance& detection) const {
  const Skeleton* other = detection.pose ? detection.pose->skeleton.get() : nullptr;
  return skeleton.get() == other || (skeleton && other != nullptr && skeleton->names == other->names);
}

bool Tracker::is_in_view(const Box& box) const {
  return picture_ == Size() || 3 * clip(box, picture_).area() > box.area();
}

/// That of the nearest track that has one, and is in sight.
Point Tracker::neighbours_velocity(const Track& track) const {
  Point velocity = last_velocity_;
  double nearest = INFINITY;
  for (const Track& other : tracks_) {
    if (!other.is_plausible || other.misses > 0) continue;
    const Point own = other.motion.velocity().value_or(Point());
    const Point apart = step_between(track.motion.expected(), other.motion.expected());
    // One that is ahead on the same path is nearer than one beside it, in another lane.
    const double aside = std::abs(apart.x * own.y - apart.y * own.x) / std::max(1e-9, length_of(own));
    if (const double distance = length_of(apart) + 4 * aside; distance < nearest) {
      nearest = distance;
      velocity = own;
    }
  }
  return velocity;
}

/// It goes by the detections alone, so that tracks which have gone wrong cannot confirm each other.
void Tracker::follow_the_scene(Look& look) {
  std::vector<ClassSighting> sightings;
  for (size_t i = 0; i < look.sightings.size(); ++i) {
    if (is_sure_(look.detections[i]) || look.detections[i].score >= least_score) sightings.push_back(look.sightings[i]);
  }
  const Point usual = scene_velocity_.value_or(last_velocity_) * look.seconds;
  look.scene_step = common_step(last_sightings_, sightings, usual);
  if (look.scene_step && scene_velocity_) look.jolt = *look.scene_step - usual;
  scene_velocity_ = look.scene_step ? std::optional(*look.scene_step * (1 / look.seconds)) : std::nullopt;
  last_sightings_ = std::move(sightings);
  for (Track& track : tracks_)
    track.drift = track.drift + look.scene_step.value_or(track.motion.velocity().value_or(Point()) * look.seconds);
}

/// Where it may be: first by its own motion, and then elsewhere.
std::vector<ClassSighting> Tracker::guesses_of(const Track& track, const Look& look) const {
  const ClassSighting own = expected(track);
  const std::optional<Point> velocity = track.motion.velocity();
  const double unseen = now_ - track.seen_at;
  std::vector<Point> shifts{velocity ? look.jolt : neighbours_velocity(track) * unseen};
  if (look.scene_step) shifts.push_back(track.drift - velocity.value_or(Point()) * unseen);
  std::vector guesses{own};
  for (const Point shift : shifts) {
    if (length_of(shift) > side_of(own.box) / 4) guesses.push_back({own.moved(shift), own.class_index});
  }
  return guesses;
}

void Tracker::match_by_overlap(Look& look, bool sure, bool of_new_tracks, float least_overlap) {
  std::vector<std::pair<Track*, std::vector<ClassSighting>>> rows;
  for (Track& track : tracks_) {
    if (track.seen_at != now_ && track.motion.velocity().has_value() != of_new_tracks)
      rows.emplace_back(&track, guesses_of(track, look));
  }
  std::vector<size_t> columns;
  for (size_t i = 0; i < look.detections.size(); ++i) {
    const Instance& one = look.detections[i];
    if (look.results[i].id == 0 && is_sure_(one) == sure && (sure || one.score >= least_score)) columns.push_back(i);
  }
  // By how much the best guess passes, and whether that is not the first. A second guess must fit well to count.
  const auto fit = [&](size_t row, size_t column) {
    const std::vector<ClassSighting>& guesses = rows[row].second;
    const ClassSighting& seen = look.sightings[columns[column]];
    float other = 0;
    for (const ClassSighting& guess : std::span(guesses).subspan(1)) other = std::max(other, overlap_of(guess, seen));
    const bool is_suspect = guesses.size() > 1 && rows[row].first->looks <= 2;
    const float own = overlap_of(guesses[0], seen) - (is_suspect ? 0.25F : 0);
    other -= is_suspect ? 0 : 0.2F;
    return std::pair(std::max(own, other) - least_overlap, other > own);
  };
  pair_up(
      rows.size(), columns.size(),
      [&](size_t row, size_t column) {
        const float margin = rows[row].first->may_take(look.detections[columns[column]]) ? fit(row, column).first : 0;
        const float staleness = 1 + static_cast<float>(rows[row].first->misses) / 20;
        return margin > 0 ? margin * likeness_of(rows[row].second[0], look.sightings[columns[column]]) / staleness : 0;
      },
      [&](size_t row, size_t column) {
        rows[row].first->is_plausible = true;
        continue_track(*rows[row].first, look, columns[column], fit(row, column).second);
      });
}

/// For a new track, whose speed is unknown, and for one that has turned or stopped between two looks.
void Tracker::match_by_distance(Look& look) {
  constexpr double longest_leap = 8;  // in sides
  const bool knows_speeds = std::ranges::any_of(tracks_, [&](const Track& track) { return track.seen_at == now_; });
  std::vector<Track*> rows;
  for (Track& track : tracks_) {
    const Box box = track.motion.expected().box;
    // In a scene that moves as one, it has been looked for where it must be.
    const bool is_carried = look.scene_step && length_of(*look.scene_step) > side_of(box) / 8;
    if (track.seen_at != now_ && track.misses == 0 && is_in_view(box) && !is_carried) rows.push_back(&track);
  }
  std::vector<size_t> columns;
  for (size_t i = 0; i < look.detections.size(); ++i) {
    if (look.results[i].id == 0 && is_sure_(look.detections[i])) columns.push_back(i);
  }
  pair_up(
      rows.size(), columns.size(),
      [&](size_t row, size_t column) {
        if (!rows[row]->may_take(look.detections[columns[column]])) return 0.0F;
        const ClassSighting own = expected(*rows[row]);
        const ClassSighting& seen = look.sightings[columns[column]];
        const std::optional<Point> velocity = rows[row]->motion.velocity();
        const double side = std::max(side_of(own.box), side_of(seen.box));
        const double reach = velocity ? side / 2 + 2.5 * length_of(*velocity) * look.seconds : longest_leap * side;
        const double likeness = likeness_of(own, seen) * (own.class_index == seen.class_index ? 1 : 0.7);
        return static_cast<float>(likeness > 0.6 ? likeness * (1 - length_of(step_between(own, seen)) / reach) : 0);
      },
      [&](size_t row, size_t column) {
        // Beside objects that move otherwise, a leap may join two false alarms. The next look will tell.
        rows[row]->is_plausible |= !knows_speeds;
        continue_track(*rows[row], look, columns[column], true);
      });
}

void Tracker::continue_track(Track& track, Look& look, size_t index, bool is_a_leap) {
  const Instance& detection = look.detections[index];
  track.motion.correct(look.sightings[index], is_a_leap);
  if (track.is_plausible) last_velocity_ = track.motion.velocity().value_or(Point());
  track.seen_at = now_;
  track.drift = {};
  track.looks += 1 + track.misses;
  track.sure_looks += is_sure_(detection) ? 1 : 0;
  track.is_counted =
      track.is_plausible && track.sure_looks >= std::max(2.0, sure_share * std::min(track.looks, long_track));
  const double votes = track.votes[detection.class_index] += detection.score;
  int& own_class = classes_[track.id - 1];
  if (votes > track.votes[own_class]) own_class = detection.class_index;
  note_crossing(track, look.sightings[index].box);
  look.results[index] = {track.id, own_class};
}

/// A box that trembles on the line has not crossed it until its centre is clear of it.
void Tracker::note_crossing(Track& track, const Box& box) const {
  const Point centre = centre_of(box);
  if (!line_ || std::abs(line_->beyond(centre)) < std::min(box.width(), box.height()) / 8) return;
  const std::optional<Point> before = std::exchange(track.last_aside, centre);
  if (before && line_->beyond(*before) * line_->beyond(centre) < 0 && line_->lies_across(*before, centre))
    ++track.crossings.at(line_->beyond(centre) > 0 ? 0 : 1);
}

void Tracker::end_lost_tracks() {
  std::erase_if(tracks_, [&](Track& track) {
    const bool is_new = !track.motion.velocity();
    track.misses = track.seen_at == now_ ? 0 : track.misses + 1;
    // One sighting is enough for an object that was too fast for a second.
    if (is_new && track.misses == 1) {
      const Sighting seen = track.motion.expected();
      track.is_counted = is_in_view(seen.box) && seen.is_cut == Sighting().is_cut &&
                         !is_in_view(seen.moved(neighbours_velocity(track) * look_seconds_).box);
    }
    const bool is_lost = track.misses >= fewest_misses && (is_new || now_ - track.seen_at > lost_seconds);
    if (is_lost) add_to(ended_, track);
    return is_lost;
  });
}

std::vector<Tracked> Tracker::update(std::span<const Instance> detections, double seconds, Size picture) {
  const bool is_first = !last_time_;
  if (is_first) picture_ = picture;
  // Time may stand still or run backwards where recordings were joined.
  if (const double passed = seconds - std::exchange(last_time_, seconds).value_or(seconds); passed > 1e-6)
    look_seconds_ = passed;
  now_ += look_seconds_;
  Look look{detections, {}, std::vector<Tracked>(detections.size()), look_seconds_};
  const Affine first_from_frame =
      picture == Size() || picture_ == Size() ? Affine() : Affine::stretch(picture_, picture);
  for (const Instance& one : detections)
    look.sightings.push_back({Sighting::of(first_from_frame * one.box, picture_), one.class_index});

  for (Track& track : tracks_) track.motion.predict(look.seconds, track.misses == 0);
  follow_the_scene(look);
  match_by_overlap(look, true, false, 0.25F);
  // Unlike in the paper, a lost track takes a doubtful detection too: that is how an object comes out from behind
  // another.
  match_by_overlap(look, false, false, 0.35F);
  match_by_overlap(look, true, true, 0.3F);
  match_by_overlap(look, false, true, 0.4F);
  match_by_distance(look);
  end_lost_tracks();

  for (size_t i = 0; i < detections.size(); ++i) {
    const Instance& one = detections[i];
    if (look.results[i].id != 0 || !is_sure_(one)) continue;
    classes_.push_back(one.class_index);
    look.results[i] = {static_cast<int>(classes_.size()), one.class_index};
    tracks_.push_back({.motion = BoxMotion(look.sightings[i]),
                       .id = look.results[i].id,
                       .seen_at = now_,
                       .is_counted = is_first,
                       .votes = {{one.class_index, one.score}},
                       .skeleton = one.pose ? one.pose->skeleton : nullptr});
    note_crossing(tracks_.back(), look.sightings[i].box);
  }
  return look.results;
}

void Tracker::add_to(TrackCounts& counts, const Track& track) const {
  if (!track.is_counted) return void(++counts.brief_tracks);
  ++counts.tracks[class_of(track.id)];
  for (size_t way = 0; way < 2; ++way) {
    if (track.crossings.at(way) > 0) counts.crossings[class_of(track.id)].at(way) += track.crossings.at(way);
  }
}

TrackCounts Tracker::counts() const {
  TrackCounts counts = ended_;
  for (const Track& track : tracks_) add_to(counts, track);
  return counts;
}

}  // namespace lanner
