#pragma once

#include <vector>

#include "lanner/kernels/vector/routines.h"

namespace lanner::kernels {

/// The kernels that need whole vectors take channel counts that are multiples of this.
constexpr int64_t channel_multiple = 16;

/// Every table that this processor can run, widest first.
std::vector<const Routines*> supported_routines();

/// The widest of them.
const Routines& best_routines();

}  // namespace lanner::kernels
