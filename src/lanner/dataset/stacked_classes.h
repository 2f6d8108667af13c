#pragma once

#include "lanner/dataset/dataset.h"
#include "lanner/geometry/row_rule.h"

namespace lanner {

/// The pairs of classes that the labels put on one box as a habit: twice or more, and for a twentieth of the rarer
/// class's objects. Fewer are slips of the labeller, or objects that happen to hide each other.
ClassPairs stacked_classes(const Split& split);

}  // namespace lanner
