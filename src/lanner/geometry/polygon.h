#pragma once

#include <span>
#include <vector>

#include "lanner/geometry/instance.h"

namespace lanner {

/// The sum of the parts' areas, whichever way each one winds.
float polygons_area(const Polygons& parts);

/// The smallest box around every vertex; an empty box where there is none.
Box polygons_bounds(const Polygons& parts);

/// The four corners of a box.
Polygon box_outline(const Box& box);

/// The canonical rectangle of least area around a mask. Nothing for one that is empty.
std::optional<OrientedBox> smallest_rectangle(const Mask& mask);

/// The pixels whose centres lie inside any part, by the even-odd rule. Vertices may lie outside the image.
Rle rasterise(const Polygons& parts, Size size);

/// The part of a polygon inside the image; empty where fewer than three vertices are left.
Polygon clip(const Polygon& polygon, Size size);

// COCO's figures are defined on its own way of filling polygons, which differs from `rasterise` along the outline.

/// The union of the parts, pixel for pixel as pycocotools fills them. Each is x0 y0 x1 y1 ..., finite, and may lie
/// outside the image.
Rle coco_fill(std::span<const std::vector<double>> parts, Size size);

/// The same for a label. An Rle must have that size already, and no mask gives an empty one.
Rle coco_fill(const Mask& mask, Size size);

}  // namespace lanner
