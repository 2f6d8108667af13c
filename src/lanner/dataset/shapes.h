#pragma once

#include "lanner/base/files.h"
#include "lanner/geometry/box.h"

namespace lanner {

struct ShapesOptions {
  int train_images = 200;
  int val_images = 40;
  Size size{256, 256};
  uint64_t seed = 0;
};

/// Writes a COCO dataset with known answers: one to four circles, squares and triangles an image, with polygons, on
/// varied backgrounds. Each shape has its own range of hues. The same options give the same files.
void write_shapes_dataset(const fs::path& folder, const ShapesOptions& options);

}  // namespace lanner
