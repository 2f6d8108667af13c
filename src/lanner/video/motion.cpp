#include "lanner/video/motion.h"

#include <utility>

namespace lanner {
namespace {

// Standard deviations, as shares of the object's side: of a detection's error, and of a look's change in the position
// and in the speed.
constexpr double detection_noise = 1.0 / 20;
constexpr double position_noise = 1.0 / 40;
constexpr double speed_noise = 1.0 / 60;
constexpr double size_steadiness = 0.2;  ///< those two for a side, beside the centre's
constexpr double step_noise = 0.1;       ///< of the change in the speed, as a share of the speed

std::array<double, 4> coordinates_of(const Box& box) {
  return {centre_of(box).x, centre_of(box).y, box.width(), box.height()};
}

}  // namespace

Sighting Sighting::of(const Box& box, Size picture) {
  if (picture == Size()) return {box};
  const auto width = static_cast<float>(picture.width);
  const auto height = static_cast<float>(picture.height);
  const float margin = std::max(1.5F, std::max(width, height) / 100);
  return {box, {box.x1<margin, box.y1<margin, box.x2> width - margin, box.y2> height - margin}};
}

Sighting Sighting::moved(Point shift) const { return {Affine{1, 1, shift.x, shift.y} * box, is_cut}; }

Box Sighting::completed_like(const Box& other) const {
  Box whole = box;
  if (const float lack = other.width() - box.width(); lack > 0 && (is_cut[0] || is_cut[2]))
    is_cut[0] ? whole.x1 -= lack : whole.x2 += lack;
  if (const float lack = other.height() - box.height(); lack > 0 && (is_cut[1] || is_cut[3]))
    is_cut[1] ? whole.y1 -= lack : whole.y2 += lack;
  return whole;
}

void BoxMotion::Filter::predict(double seconds, double jitter, double swerve) {
  position += seconds * speed;
  position_variance += seconds * (2 * covariance + seconds * speed_variance) + jitter * jitter;
  covariance += seconds * speed_variance;
  speed_variance += swerve * swerve;
}

void BoxMotion::Filter::correct(double seen, double noise) {
  const double total = position_variance + noise * noise;
  const double error = seen - position;
  position += position_variance / total * error;
  speed += covariance / total * error;
  speed_variance -= covariance * covariance / total;
  covariance *= 1 - position_variance / total;
  position_variance *= 1 - position_variance / total;
}

BoxMotion::BoxMotion(const Sighting& first) : is_cut_(first.is_cut) {
  const auto seen = coordinates_of(first.box);
  for (size_t i = 0; i < filters_.size(); ++i)
    filters_[i] = {.position = seen[i],
                   .position_variance = std::pow(2 * detection_noise * std::max(1.0, seen[2 + i % 2]), 2)};
}

Sighting BoxMotion::expected() const {
  const auto edge = [&](size_t axis, double way) {
    return static_cast<float>(filters_.at(axis).position + way * side(axis) / 2);
  };
  return {{edge(0, -1), edge(1, -1), edge(0, 1), edge(1, 1)}, is_cut_};
}

std::optional<Point> BoxMotion::velocity() const {
  return has_velocity_ ? std::optional(Point{filters_[0].speed, filters_[1].speed}) : std::nullopt;
}

void BoxMotion::predict(double seconds, bool was_seen) {
  const bool is_first = std::exchange(look_seconds_, seconds) == 0;
  const double step = std::hypot(filters_[0].speed, filters_[1].speed) * seconds;
  for (size_t i = 0; i < filters_.size(); ++i) {
    Filter& filter = filters_[i];
    const bool of_centre = i < 2;
    const double scale = (of_centre ? 1 : size_steadiness) * side(i % 2);
    if (is_first) filter.speed_variance = std::pow((of_centre ? 20 : 2) * speed_noise * side(i % 2) / seconds, 2);
    if (!of_centre && !was_seen) filter.speed = 0;
    filter.predict(seconds, position_noise * scale,
                   std::hypot(speed_noise * scale, of_centre ? step_noise * step : 0) / seconds);
  }
  unseen_seconds_ += seconds;
}

void BoxMotion::correct(const Sighting& seen, bool is_a_leap) {
  const Sighting own = expected();
  // A box that comes into view has not moved by what it has grown.
  const auto believed = coordinates_of(own.completed_like(seen.box));
  const auto found = coordinates_of(seen.completed_like(own.box));
  for (size_t i = 0; i < filters_.size(); ++i) filters_[i].position = believed[i];
  for (size_t i = 0; i < filters_.size(); ++i) {
    Filter& filter = filters_[i];
    const double noise = detection_noise * std::max(1.0, found[2 + i % 2]);
    if (i < 2 && is_a_leap) {
      filter = {found[i], filter.speed + (found[i] - filter.position) / unseen_seconds_, noise * noise,
                noise * noise / unseen_seconds_, 4 * std::pow(noise / unseen_seconds_, 2)};
    } else {
      filter.correct(found[i], noise);
    }
  }
  for (size_t axis = 0; axis < 2; ++axis) {
    const bool was_cut = is_cut_[axis] || is_cut_[axis + 2];
    for (const size_t end : {axis, axis + 2}) is_cut_[end] = was_cut && seen.is_cut[end];
    if (was_cut || seen.is_cut[axis] || seen.is_cut[axis + 2]) filters_[2 + axis].speed = 0;
  }
  has_velocity_ = true;
  unseen_seconds_ = 0;
}

}  // namespace lanner
