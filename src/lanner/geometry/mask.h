#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "lanner/geometry/box.h"

namespace lanner {

/// x0 y0 x1 y1 ... in continuous pixel coordinates; at least three vertices.
using Polygon = std::vector<float>;
/// The parts of one object.
using Polygons = std::vector<Polygon>;

/// Run lengths in COCO's order: column by column, starting with background.
struct Rle {
  Size size;
  std::vector<uint32_t> runs;

  bool operator==(const Rle&) const = default;
};

/// An object's outline as its labeller gave it, or nothing for an object with only a box.
using Mask = std::variant<std::monostate, Polygons, Rle>;

inline bool has_mask(const Mask& mask) { return !std::holds_alternative<std::monostate>(mask); }

}  // namespace lanner
