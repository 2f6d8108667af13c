#include "lanner/geometry/row_rule.h"

#include "lanner/geometry/box_grid.h"
#include "lanner/geometry/shape.h"

namespace lanner {

double RowRule::limit(int one_class, int other_class) const {
  const bool same = one_class == other_class;
  if (same && class_iou) return *class_iou;
  if (!(same ? within_classes : across_classes) || stacked.contains(std::minmax(one_class, other_class))) return 1;
  return one_object_iou;
}

std::vector<bool> gets_a_row(std::span<const Instance> found, const RowRule& rule) {
  std::vector<bool> has_row(found.size());
  BoxGrid rows(found);
  for (size_t i = 0; i < found.size(); ++i) {
    const Instance& one = found[i];
    has_row[i] = std::ranges::none_of(rows.near(one.box), [&](size_t better) {
      const float overlap = std::min(1.0F, iou(found[better], one));
      return overlap > 0 && overlap > rule.limit(found[better].class_index, one.class_index);
    });
    if (has_row[i]) rows.add(one.box, i);
  }
  return has_row;
}

void keep_rows(std::vector<Instance>& found, const RowRule& rule) {
  const std::vector<bool> has_row = gets_a_row(found, rule);
  std::vector<Instance> rows;
  for (size_t i = 0; i < found.size(); ++i) {
    if (has_row[i]) rows.push_back(std::move(found[i]));
  }
  found = std::move(rows);
}

}  // namespace lanner
