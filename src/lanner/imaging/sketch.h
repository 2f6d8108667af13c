#pragma once

#include "lanner/geometry/instance.h"

namespace lanner {

constexpr size_t most_sketched_parts = 6;
constexpr size_t most_sketched_corners = 64;  ///< in all the parts together

/// A mask's outline in bounded memory and time, only to be looked at. The parts are its largest pieces and holes, to be
/// filled by the even-odd rule. No mask gives none.
Polygons sketch_of(const Mask& mask);

}  // namespace lanner
