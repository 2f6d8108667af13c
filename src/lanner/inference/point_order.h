#pragma once

#include <optional>
#include <vector>

#include "lanner/geometry/pose.h"

namespace lanner {

/// For each of the data's points, which of the model's it is: by name, or in order where either only numbers them.
/// Nothing if the model lacks one.
std::optional<std::vector<int>> point_order(const Skeleton& model, const Skeleton& data);

}  // namespace lanner
