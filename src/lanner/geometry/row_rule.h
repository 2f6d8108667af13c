#pragma once

#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "lanner/geometry/instance.h"

namespace lanner {

/// Of class indices, the smaller first. A class may be paired with itself.
using ClassPairs = std::set<std::pair<int, int>>;

/// Two boxes that overlap by more than this are taken for one object.
constexpr double one_object_iou = 0.7;

/// Which detections are a second word on an object, and so get no row.
struct RowRule {
  ClassPairs stacked;               ///< classes that may lie on one box, such as "person" and "worker"
  bool across_classes = true;       ///< false for a row for each class
  bool within_classes = true;       ///< false where the model has judged that by masks, or by `class_iou`
  std::optional<double> class_iou;  ///< the user's own limit within a class

  /// The overlap past which the weaker of two detections of these classes goes; 1 if it never does.
  double limit(int one_class, int other_class) const;
};

/// For each detection, whether it gets a row. They come best first, and only one with a row takes another's away. So
/// the rows above a threshold do not depend on what lies below it.
std::vector<bool> gets_a_row(std::span<const Instance> found, const RowRule& rule);

/// Removes those that get none.
void keep_rows(std::vector<Instance>& found, const RowRule& rule);

}  // namespace lanner
