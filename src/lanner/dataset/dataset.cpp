#include "lanner/dataset/dataset.h"

#include <algorithm>

namespace lanner {

const Split* Dataset::find_split(std::string_view name) const {
  const auto split = std::ranges::find(splits, name, &Split::name);
  return split != splits.end() ? &*split : nullptr;
}

}  // namespace lanner
