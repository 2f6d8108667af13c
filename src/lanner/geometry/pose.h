#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "lanner/geometry/affine.h"

namespace lanner {

/// The points of a class. All that is not empty has an entry for each point, but the edges.
struct Skeleton {
  static constexpr double usual_sigma = 0.05;

  std::vector<std::string> names;          ///< "0", "1" and so on where the labels give none
  std::vector<std::pair<int, int>> edges;  ///< counted from 0
  /// In a mirror image, point i lies where point mirror[i] was. Empty where that is not known, and then a mirrored
  /// object has no points.
  std::vector<int> mirror;
  std::vector<double> sigmas;  ///< of OKS

  size_t size() const { return names.size(); }
  bool operator==(const Skeleton&) const = default;
};

struct Keypoint {
  float x = 0;
  float y = 0;
  /// A label's visibility: 0 if it is absent, 1 if hidden, 2 if visible. A model's probability that it is not absent.
  float score = 0;

  bool is_there() const { return score >= 0.5F; }
  bool operator==(const Keypoint&) const = default;
};

/// One object's points, in the order of its skeleton.
struct Pose {
  /// What OKS takes for an object's area, of its box's, where the labels state none.
  static constexpr double area_in_box = 0.53;

  std::shared_ptr<const Skeleton> skeleton;  ///< null only with no points, for a model's class that has none
  std::vector<Keypoint> points;
  float area = 0;  ///< for OKS, where the labels state one; else 0
};

/// Under a map that mirrors, the pairs change places, and null comes back where they are not known.
std::shared_ptr<const Pose> operator*(const Affine& map, const Pose& pose);

/// The smallest box around all the points, whether they are there or not.
Box bounds_of(const Pose& pose);

/// COCO's object keypoint similarity: from 0 to 1. Where no true point is there, each found one is judged by its
/// distance from the true box, grown by its own size on every side.
double oks(const Pose& found, const Pose& truth, const Box& true_box, double area);

}  // namespace lanner
