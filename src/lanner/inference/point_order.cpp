#include "lanner/inference/point_order.h"

#include <algorithm>
#include <numeric>

#include "lanner/dataset/skeletons.h"

namespace lanner {

std::optional<std::vector<int>> point_order(const Skeleton& model, const Skeleton& data) {
  const auto is_unnamed = [](const Skeleton& one) { return one.names == numbered_points(one.size()); };
  const bool goes_by_number = is_unnamed(model) || is_unnamed(data);
  if (goes_by_number && model.size() != data.size()) return std::nullopt;
  std::vector<int> order = places_in(model, data);
  if (std::ranges::count(order, -1) == 0) return order;
  std::iota(order.begin(), order.end(), 0);
  return goes_by_number ? std::optional(order) : std::nullopt;
}

}  // namespace lanner
