#include "lanner/video/association.h"

namespace lanner {
namespace {

/// One way in which an expected object may have moved.
struct Move {
  Point step;
  double tolerance = 0;
  double likeness = 0;
};

/// Each object's moves to the nearest sightings that are like it.
std::vector<std::vector<Move>> moves_of(std::span<const ClassSighting> expected, std::span<const ClassSighting> seen) {
  constexpr size_t most_objects = 32;
  constexpr size_t most_moves = 48;
  std::vector<std::vector<Move>> all;
  for (size_t i = 0; i < expected.size(); i += 1 + expected.size() / most_objects) {
    std::vector<Move>& moves = all.emplace_back();
    for (const ClassSighting& other : seen) {
      const double likeness =
          likeness_of(expected[i], other) * (other.class_index == expected[i].class_index ? 1 : 0.6);
      if (likeness > 0.5) moves.push_back({step_between(expected[i], other), side_of(other.box) / 6, likeness});
    }
    std::ranges::stable_sort(moves, {}, [](const Move& move) { return length_of(move.step); });
    moves.resize(std::min(moves.size(), most_moves));
  }
  return all;
}

/// About how many of the objects have made this move.
double support_for(Point shift, const std::vector<std::vector<Move>>& objects) {
  double support = 0;
  for (const std::vector<Move>& moves : objects) {
    double best = 0;
    for (const auto& [step, tolerance, likeness] : moves) {
      const double across = (step.x - shift.x) / tolerance;
      const double down = (step.y - shift.y) / tolerance;
      best = std::max(best, likeness * (1 - (across * across + down * down) / 2));
    }
    support += best;
  }
  return support;
}

}  // namespace

float overlap_of(const ClassSighting& expected, const ClassSighting& seen) {
  if (intersection_area(expected.box, seen.box) == 0 && expected.is_cut == seen.is_cut &&
      seen.is_cut == Sighting().is_cut)
    return 0;
  const float overlap = iou(expected.completed_like(seen.box), seen.completed_like(expected.box));
  return std::max(overlap, iou(expected.box, seen.box)) * (expected.class_index == seen.class_index ? 1 : 0.6F);
}

float likeness_of(const Sighting& expected, const Sighting& seen) {
  const Box a = expected.completed_like(seen.box);
  const Box b = seen.completed_like(expected.box);
  const auto gap = [](float one, float other) {
    return std::pow(std::log(std::max(one, 1.0F) / std::max(other, 1.0F)), 2);
  };
  return static_cast<float>(1 / (1 + 6 * (gap(a.width(), b.width()) + gap(a.height(), b.height()))));
}

Point step_between(const Sighting& expected, const Sighting& seen) {
  return centre_of(seen.completed_like(expected.box)) - centre_of(expected.completed_like(seen.box));
}

std::optional<Point> common_step(std::span<const ClassSighting> before, std::span<const ClassSighting> after,
                                 Point usual) {
  constexpr size_t most_proposers = 8;
  const std::vector<std::vector<Move>> objects = moves_of(before, after);
  // Any one object fits some move, and among many, a few do by chance.
  const double needed = std::max(1.4, static_cast<double>(objects.size()) / 3);
  std::optional<Point> best;
  double best_worth = 0;
  for (size_t i = 0; i < objects.size(); i += 1 + objects.size() / (most_proposers + 1)) {
    for (const Move& move : objects[i]) {
      const double support = support_for(move.step, objects);
      // Objects in a regular row fit many moves.
      const double worth = support / (1 + length_of(move.step - usual) / move.tolerance / 75);
      if (support < needed || worth <= best_worth) continue;
      best = move.step;
      best_worth = worth;
    }
  }
  return best;
}

}  // namespace lanner
