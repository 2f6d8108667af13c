#pragma once

#include "lanner/models/families/rfdetr/matcher.h"

namespace lanner::rfdetr {

/// One stage's weighted terms, summed over its queries and pairs.
std::vector<LossTerm> stage_losses(const TrainingPass& pass, size_t stage, const Matches& matches);

/// Those of all the stages, and their divisor: the objects, once for each group.
std::vector<LossTerm> losses_of(const TrainingPass& pass);

}  // namespace lanner::rfdetr
