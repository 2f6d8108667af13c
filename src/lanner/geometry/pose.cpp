#include "lanner/geometry/pose.h"

#include <limits>

namespace lanner {

std::shared_ptr<const Pose> operator*(const Affine& map, const Pose& pose) {
  const bool mirrors = map.determinant() < 0 && !pose.points.empty();
  if (mirrors && pose.skeleton->mirror.empty()) return nullptr;
  auto moved = std::make_shared<Pose>(pose);
  moved->area *= static_cast<float>(std::abs(map.determinant()));
  for (size_t i = 0; i < pose.points.size(); ++i) {
    const Keypoint& source = pose.points[mirrors ? pose.skeleton->mirror[i] : i];
    const Point place = map.map({source.x, source.y});
    moved->points[i] = {static_cast<float>(place.x), static_cast<float>(place.y), source.score};
  }
  return moved;
}

Box bounds_of(const Pose& pose) {
  if (pose.points.empty()) return {};
  const auto [left, right] = std::ranges::minmax(pose.points, {}, &Keypoint::x);
  const auto [top, bottom] = std::ranges::minmax(pose.points, {}, &Keypoint::y);
  return {left.x, top.y, right.x, bottom.y};
}

double oks(const Pose& found, const Pose& truth, const Box& true_box, double area) {
  if (truth.points.empty() || found.points.size() != truth.points.size()) return 0;
  const bool has_points = std::ranges::any_of(truth.points, &Keypoint::is_there);
  const auto beyond = [](double place, double low, double high) {
    return std::max({0.0, 2 * low - high - place, place - (2 * high - low)});
  };
  double total = 0;
  int count = 0;
  for (size_t i = 0; i < truth.points.size(); ++i) {
    const Keypoint &own = found.points[i], &wanted = truth.points[i];
    if (has_points && !wanted.is_there()) continue;
    const double across = has_points ? double{own.x} - wanted.x : beyond(own.x, true_box.x1, true_box.x2);
    const double down = has_points ? double{own.y} - wanted.y : beyond(own.y, true_box.y1, true_box.y2);
    const double sigma = truth.skeleton->sigmas[i];
    total += std::exp(-(across * across + down * down) /
                      (8 * sigma * sigma * (area + std::numeric_limits<double>::epsilon())));
    ++count;
  }
  return total / count;
}

}  // namespace lanner
