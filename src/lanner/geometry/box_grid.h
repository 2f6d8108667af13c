#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "lanner/geometry/instance.h"

namespace lanner {

/// Finds the boxes that may touch a box, without a look at all the others.
class BoxGrid {
 public:
  /// `all` has the `box`es that will be added or asked about. With cells as large as their mean, each covers few.
  template <typename List>
  explicit BoxGrid(const List& all) {
    double squares = 0;
    for (const auto& one : all) squares += std::pow(std::max(one.box.width(), one.box.height()), 2);
    cell_ = std::max(1.0, std::sqrt(squares / std::max(1.0, static_cast<double>(all.size()))));
  }

  void add(const Box& box, size_t id) {
    for_each_cell(box, [&](uint64_t cell) { ids_[cell].push_back(id); });
  }

  /// In rising order.
  std::vector<size_t> near(const Box& box) const {
    std::vector<size_t> found;
    for_each_cell(box, [&](uint64_t cell) {
      if (const auto own = ids_.find(cell); own != ids_.end())
        found.insert(found.end(), own->second.begin(), own->second.end());
    });
    std::ranges::sort(found);
    found.erase(std::ranges::unique(found).begin(), found.end());
    return found;
  }

 private:
  template <typename Visit>
  void for_each_cell(const Box& box, const Visit& visit) const {
    if (!std::isfinite(box.area())) return;
    const auto index = [&](float place) { return static_cast<uint64_t>(std::clamp(place / cell_, 0.0, 1e9)); };
    for (uint64_t y = index(box.y1); y <= index(box.y2); ++y) {
      for (uint64_t x = index(box.x1); x <= index(box.x2); ++x) visit(y << 32 | x);
    }
  }

  double cell_ = 1;
  std::unordered_map<uint64_t, std::vector<size_t>> ids_;
};

}  // namespace lanner
