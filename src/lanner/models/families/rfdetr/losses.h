#pragma once

#include "lanner/models/families/rfdetr/matcher.h"

namespace lanner::rfdetr {

/// The weighted terms, summed over stages, queries and pairs, and their divisor: the objects, once for each group.
std::vector<LossTerm> losses_of(const TrainingPass& pass);

}  // namespace lanner::rfdetr
