#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lanner {

/// The linear assignment problem, as in Hungarian matching: pairs rows with columns, as many as the fewer of the two,
/// for the least total cost. Gives each row's column, or -1. A cost that is not finite counts as above all the others.
/// costs: [rows, columns].
std::vector<int64_t> cheapest_assignment(std::span<const float> costs, int64_t rows, int64_t columns);

}  // namespace lanner
