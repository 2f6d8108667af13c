#pragma once

#include <span>
#include <vector>

#include "lanner/geometry/mask.h"

// COCO's figures are defined on its own way of filling polygons, which differs from `rasterise` along the outline.

namespace lanner {

/// The union of the parts, pixel for pixel as pycocotools fills them. Each is x0 y0 x1 y1 ..., finite, and may lie
/// outside the image.
Rle coco_fill(std::span<const std::vector<double>> parts, Size size);

/// The same for a label. An Rle must have that size already, and no mask gives an empty one.
Rle coco_fill(const Mask& mask, Size size);

}  // namespace lanner
