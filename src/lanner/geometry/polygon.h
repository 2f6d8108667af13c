#pragma once

#include "lanner/geometry/mask.h"

namespace lanner {

/// The sum of the parts' areas, whichever way each one winds.
float polygons_area(const Polygons& parts);

/// The smallest box around every vertex; an empty box where there is none.
Box polygons_bounds(const Polygons& parts);

/// The four corners of a box.
Polygon box_outline(const Box& box);

/// The pixels whose centres lie inside any part, by the even-odd rule. Vertices may lie outside the image.
Rle rasterise(const Polygons& parts, Size size);

/// The part of a polygon inside the image; empty where fewer than three vertices are left.
Polygon clip(const Polygon& polygon, Size size);

}  // namespace lanner
