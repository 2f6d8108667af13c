#pragma once

#include <span>
#include <vector>

#include "lanner/imaging/augment.h"
#include "lanner/models/detector.h"

namespace lanner {

/// Which images make one training sample, and where each lies. It is worked out without reading any of them.
struct Composition {
  struct Piece {
    const LabelledImage* image;
    Placement placement;
    bool blended = false;  ///< of the second picture, which mixup blends into the first
  };

  /// The first is the sample's own image, whose canvas they share. They also share its extent.
  std::vector<Piece> pieces;
  Augmentations augmentations;
  uint64_t seed = 0;
  uint64_t position = 0;

  /// A part of one of a run's Views.
  struct Crop {
    int64_t view = 0;
    cv::Rect pixels;  ///< whole tokens; it may overhang the view to the right and below
    bool mirrored = false;
  };
  std::optional<Crop> crop;  ///< where the sample is one

  /// A smaller crop that is pasted over this one, where that has no object.
  struct Patch;
  std::vector<Patch> patches;
};

struct Composition::Patch {
  Composition crop;
  cv::Rect place;  ///< whole tokens, within the extent
};

/// Mosaic and mixup draw their other images from `images`.
Composition compose(const LabelledImage& own, std::span<const LabelledImage> images, SizeRule size,
                    const Augmentations& augmentations, uint64_t seed, uint64_t position);

/// The labels as they fall on the canvas. A box that is turned or cut is rebuilt from its mask. An object that is
/// mostly cut off counts as neither object nor background, and a sliver is dropped.
Scene scene_of(const Composition& composition);
Scene scene_of(const LabelledImage& image, const Placement& placement, uint64_t seed, uint64_t position);

/// 8-bit RGB, of the canvas's size. `reading` is set to each image before it is read, since that may throw.
cv::Mat paint(const Composition& composition, PixelRange range, const ImageFile*& reading,
              PictureCache* cache = nullptr);

}  // namespace lanner
