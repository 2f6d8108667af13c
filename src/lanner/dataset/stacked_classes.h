#pragma once

#include "lanner/dataset/dataset.h"
#include "lanner/geometry/row_rule.h"

namespace lanner {

/// The pairs of classes that the labels put on one box as a habit: twice or more, and for a twentieth of the rarer
/// class's objects. Fewer are slips of the labeller, or objects that happen to hide each other. With `by_masks`,
/// two objects whose masks lie apart are not on one box.
ClassPairs stacked_classes(const Split& split, bool by_masks = false);

/// Whether, as a habit, objects share most of a box while their masks lie apart, as crossing sticks and cables do.
bool objects_cross(const Split& split);

}  // namespace lanner
