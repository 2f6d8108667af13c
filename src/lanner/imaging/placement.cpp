#include "lanner/imaging/placement.h"

#include <cmath>
#include <numbers>

namespace lanner {
namespace {

constexpr double least_crop = 0.6;  ///< of each side
constexpr double affine_zoom = 0.5;
constexpr double affine_shift = 0.1;  ///< of the canvas
constexpr double largest_turn = 20 * std::numbers::pi / 180;

/// Every draw is made whatever is switched on, so that one augmentation does not change another.
struct Warp {
  bool mirrored = false;
  double zoom = 1;
  Point window{1, 1};  ///< the share of each side that a crop keeps
  Point shift;
  double radians = 0;

  Warp(const Augmentations& on, Random& random) {
    Random more(random.at(UINT64_MAX), 0, "warp");
    const auto draw = [&](bool used, double low, double high, double otherwise) {
      const double value = more.uniform(low, high);
      return used ? value : otherwise;
    };
    mirrored = random.chance(0.5) && on.flip;
    zoom = std::pow(on.scale ? Augmentations::largest_zoom : 1, random.uniform(-1, 1));
    zoom *= draw(on.affine, 1 - affine_zoom, 1 + affine_zoom, 1);
    window = {draw(on.crop, least_crop, 1, 1), draw(on.crop, least_crop, 1, 1)};
    zoom /= std::max(window.x, window.y);
    shift = {draw(on.affine, -affine_shift, affine_shift, 0), draw(on.affine, -affine_shift, affine_shift, 0)};
    radians = draw(on.rotate, -largest_turn, largest_turn, 0);
  }

  Affine turn_within(Size extent) const {
    return radians == 0 ? Affine() : Affine::rotation(radians, {extent.width / 2.0, extent.height / 2.0});
  }
};

Size scaled(Size size, Point factor) {
  return {std::max(1, static_cast<int>(std::lround(size.width * factor.x))),
          std::max(1, static_cast<int>(std::lround(size.height * factor.y)))};
}

/// Stretches an image to `size`, with the top left corner of the result at `corner`.
Affine laid_at(Point corner, Size size, Size image, bool mirrored) {
  return Affine{mirrored ? -1.0 : 1.0, 1, corner.x + (mirrored ? size.width : 0), corner.y} *
         Affine::stretch(size, image);
}

}  // namespace

Placement place(Size image, SizeRule rule, const Augmentations& augmentations, Random random) {
  return place_on(canvas_for(image, rule), image, rule, augmentations, random);
}

Placement place_on(Size canvas, Size image, SizeRule rule, const Augmentations& augmentations, Random random) {
  const Warp warp(augmentations, random);
  const Size size = scaled(resized(image, rule), {warp.zoom, warp.zoom});
  const Size window = scaled(size, warp.window);
  Size extent{std::min(window.width, canvas.width), std::min(window.height, canvas.height)};
  Point corner{-static_cast<double>(random.below(size.width - extent.width + 1)),
               -static_cast<double>(random.below(size.height - extent.height + 1))};
  if (augmentations.affine) {
    corner.x += std::round((canvas.width - extent.width) / 2.0 + warp.shift.x * canvas.width);
    corner.y += std::round((canvas.height - extent.height) / 2.0 + warp.shift.y * canvas.height);
    extent = canvas;
  }
  return {canvas, extent, warp.turn_within(extent) * laid_at(corner, size, image, warp.mirrored)};
}

std::array<Placement, 4> place_mosaic(Size canvas, const std::array<Size, 4>& images, SizeRule rule,
                                      const Augmentations& augmentations, Random random) {
  const Warp warp(augmentations, random);
  const auto meeting = [&](int side, double shift) {
    return std::round(side * (0.5 + shift + std::min(warp.zoom, 1.0) * random.uniform(-0.5, 0.5)));
  };
  const Point point{meeting(canvas.width, warp.shift.x), meeting(canvas.height, warp.shift.y)};
  std::array<Placement, 4> placements;
  for (size_t i = 0; i < images.size(); ++i) {
    const Size size = scaled(resized(images[i], rule), {warp.zoom, warp.zoom});
    const Point corner{point.x - (i % 2 == 0 ? size.width : 0), point.y - (i < 2 ? size.height : 0)};
    const bool mirrored = random.chance(0.5) && augmentations.flip;
    placements[i] = {canvas, canvas, warp.turn_within(canvas) * laid_at(corner, size, images[i], mirrored)};
  }
  return placements;
}

double largest_zoom(const Augmentations& augmentations) {
  return (augmentations.scale ? Augmentations::largest_zoom : 1) * (augmentations.affine ? 1 + affine_zoom : 1) /
         (augmentations.crop ? least_crop : 1);
}

}  // namespace lanner
