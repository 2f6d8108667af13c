#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

namespace lanner {

/// How the images of a tiled split make up those of the whole one.
struct TiledSplit {
  const Split* whole = nullptr;
  int side = 0;
  std::vector<size_t> firsts{0};  ///< each whole image's first window, and then their number
  std::vector<Box> windows;       ///< in their images' pixels
};

struct TiledDataset {
  Dataset dataset;
  TiledSplit validation;
};

/// Cuts each larger image of `train` and `val` into tiles, which the cache keeps and makes again. `val` gets every
/// window that `predict` looks at. `train` gets the tiles with objects, about as many without, and the whole image
/// where an object is too large for the tiles. An object that is mostly cut off becomes a region to ignore. `whole`
/// must outlive the result.
TiledDataset cut_into_tiles(const Dataset& whole, int side, const Observer& observer);

}  // namespace lanner
