#pragma once

#include "lanner/base/json.h"
#include "lanner/dataset/findings.h"
#include "lanner/geometry/pose.h"

// Skeletons as label files state them.
namespace lanner {

/// A file's lists, unchecked. Those that it lacks are empty.
struct SkeletonLists {
  std::vector<std::string> names;
  std::vector<double> edges;  ///< in pairs, counted from 1 unless one is 0
  std::vector<double> mirror;
  std::vector<double> sigmas;

  /// Null for a key that names no list of numbers.
  std::vector<double>* numbers_under(std::string_view key);
};

/// "0", "1" and so on.
std::vector<std::string> numbered_points(size_t count);

/// Leaves out, with a warning at `place`, each list that does not fit the names. Repeated names get a number.
Skeleton skeleton_from(const SkeletonLists& lists, const Place& place, Findings& findings);

/// The lists under COCO's keys, and YOLO's `flip_idx`. Those that say nothing are left out.
Json skeleton_json(const Skeleton& skeleton);

/// COCO's values for its 17 points of a person, in any order; for any others, the usual one.
std::vector<double> usual_sigmas(const std::vector<std::string>& names);

/// For each point of `from`, the point of that name in `to`, or -1.
std::vector<int> places_in(const Skeleton& to, const Skeleton& from);

/// Adds the points and edges that `whole` lacks, by name. It takes the pairs and sigmas too, if it has none and `part`
/// has every point.
void add_skeleton(Skeleton& whole, const Skeleton& part);

/// The points at their `places` among `count`. The others are absent.
std::vector<Keypoint> points_at(const std::vector<Keypoint>& points, const std::vector<int>& places, size_t count);

/// The pose's points that the skeleton has too, by name. Null if there are none, or if there is no skeleton.
std::shared_ptr<const Pose> pose_in(const std::shared_ptr<const Skeleton>& skeleton, const Pose& pose);

}  // namespace lanner
