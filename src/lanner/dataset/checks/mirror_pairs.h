#pragma once

#include "lanner/base/diagnostic.h"
#include "lanner/dataset/dataset.h"

namespace lanner {

/// Leaves each skeleton's `mirror` as pairs that training may trust, or empty, in the classes and in every pose. The
/// file's pairs, those that the points' names give and those found in the training labels are judged by the labels.
void settle_mirror_pairs(Dataset& dataset, Diagnostics& diagnostics);

}  // namespace lanner
