#pragma once

#include <vector>

#include "lanner/geometry/instance.h"

namespace lanner {

/// Squares of `side` pixels that cover the image, each sharing at least a fifth of a side with the next. An image that
/// is no larger is its only tile.
std::vector<Box> tiles_of(Size image, int side);

/// An object with no longer side lies whole in some tile. A larger one is also looked for in the whole image.
float longest_in_a_tile(int side);

/// A detection in one window of an image: a tile, or all of it. Everything is in the image's pixels.
struct TileDetection : Instance {
  Box window;
};

/// Moves a detection from its window's own pixels to the image's.
TileDetection in_image(TileDetection detection, Size image);

/// A detection with under this share of another's score neither stands for it nor changes it.
constexpr float credible_share = 0.6F;

/// One for each object, best first. An object is taken from a window that shows all of it, or else is joined from its
/// pieces. The whole image counts only for objects that are too large for the tiles' overlap.
std::vector<TileDetection> merge_tiles(std::vector<TileDetection> detections, Size image, int side);

/// One image's detections from those of its windows, in those windows' own pixels; best first.
std::vector<Instance> merged_tiles(std::vector<TileDetection> detections, Size image, int side);

}  // namespace lanner
