#pragma once

#include <optional>
#include <vector>

#include "lanner/geometry/mask.h"

namespace lanner {

/// Squares of `side` pixels that cover the image, each sharing at least a fifth of a side with the next. An image that
/// is no larger is its only tile.
std::vector<Box> tiles_of(Size image, int side);

/// A detection in one view of an image: a tile, or all of it. Everything is in the image's pixels.
struct Sighting {
  int class_index = 0;
  float score = 0;
  Box box;
  std::optional<Rle> mask;
  Box view;
};

/// Moves a sighting's box and mask from its view's own pixels to the image's.
Sighting in_image(Sighting sighting, Size image);

/// One for each object, best first. An object is taken from a view that shows all of it, or else is joined from its
/// pieces. The whole image counts only for objects that are too large for the tiles' overlap.
std::vector<Sighting> merge_sightings(std::vector<Sighting> sightings, Size image, int side);

}  // namespace lanner
