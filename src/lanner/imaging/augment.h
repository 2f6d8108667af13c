#pragma once

#include <opencv2/core/mat.hpp>

#include <array>
#include <string_view>

#include "lanner/base/random.h"
#include "lanner/geometry/affine.h"
#include "lanner/geometry/canvas.h"
#include "lanner/imaging/decode.h"

namespace lanner {

class PictureCache;

struct Augmentations {
  bool flip = false;    ///< left to right, half of the time
  bool scale = false;   ///< a mild zoom; what then overflows the canvas is cut off
  bool color = false;   ///< brightness, contrast and saturation
  bool crop = false;    ///< a window of the image, enlarged to fit
  bool rotate = false;  ///< about the middle; the corners are cut off
  bool affine = false;  ///< a strong zoom, and a shift
  bool hsv = false;     ///< strong gains on saturation and value, and a slight one on hue
  bool mosaic = false;  ///< four images around a point
  bool mixup = false;   ///< now and then, a second picture blended in
  bool vflip = false;   ///< top to bottom, half of the time
  bool rot90 = false;   ///< by any number of quarter turns; what then overflows the canvas is cut off
  bool paste = false;   ///< other pictures' objects on the free parts of a crop, with a frozen backbone's features

  static constexpr double largest_zoom = 1.25;  ///< of `scale`

  bool operator==(const Augmentations&) const = default;
};

struct AugmentationName {
  std::string_view name;
  bool Augmentations::* is_on;
};

constexpr std::array<AugmentationName, 12> augmentation_names{{{"flip", &Augmentations::flip},
                                                               {"scale", &Augmentations::scale},
                                                               {"color", &Augmentations::color},
                                                               {"crop", &Augmentations::crop},
                                                               {"rotate", &Augmentations::rotate},
                                                               {"affine", &Augmentations::affine},
                                                               {"hsv", &Augmentations::hsv},
                                                               {"mosaic", &Augmentations::mosaic},
                                                               {"mixup", &Augmentations::mixup},
                                                               {"vflip", &Augmentations::vflip},
                                                               {"rot90", &Augmentations::rot90},
                                                               {"paste", &Augmentations::paste}}};

/// Where an image lies on its canvas. No augmentation changes the canvas.
struct Placement {
  Size canvas;
  Size extent;  ///< the part that is picture, from the top left corner; the rest is padding
  Affine canvas_from_image;
};

/// All of the geometry as one map, onto the image's own canvas or a given one.
Placement place(Size image, SizeRule rule, const Augmentations& augmentations, Random random);
Placement place_on(Size canvas, Size image, SizeRule rule, const Augmentations& augmentations, Random random);

/// Four images that meet at a point, without overlapping. Some may miss the canvas.
std::array<Placement, 4> place_mosaic(Size canvas, const std::array<Size, 4>& images, SizeRule rule,
                                      const Augmentations& augmentations, Random random);

/// No placement enlarges an image by more than this, beyond its size rule.
double largest_zoom(const Augmentations& augmentations);

/// The grey where an augmentation leaves no image.
constexpr int gap_grey = 114;

/// Decodes the image near the size that is needed, and warps it onto its canvas: 8-bit RGB, black in the padding.
cv::Mat render(const ImageFile& image, PixelRange range, const Placement& placement, PictureCache* cache = nullptr);

/// The same onto a picture, which stays as it is where the image does not lie. An image that misses it is not read.
void render_over(cv::Mat& picture, const ImageFile& image, PixelRange range, const Affine& picture_from_image,
                 PictureCache* cache = nullptr);

/// An upper bound on the memory that `render` holds for any placement up to this zoom, its result included.
int64_t render_bytes(const ImageFile& image, SizeRule rule, double zoom = Augmentations::largest_zoom);

void jitter_color(cv::Mat& pixels, Random random);
void jitter_hsv(cv::Mat& pixels, Random random);

}  // namespace lanner
