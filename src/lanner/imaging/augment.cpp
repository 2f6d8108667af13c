#include "lanner/imaging/augment.h"

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include <cmath>
#include <numbers>

#include "lanner/imaging/picture_cache.h"
#include "lanner/imaging/stretch.h"

namespace lanner {
namespace {

constexpr double least_crop = 0.6;  ///< of each side
constexpr double affine_zoom = 0.5;
constexpr double affine_shift = 0.1;  ///< of the canvas
constexpr double largest_turn = 20 * std::numbers::pi / 180;

/// One of the eight ways to lay a picture down: its axes are swapped first.
struct Facing {
  bool mirrored = false;
  bool upside_down = false;
  bool transposed = false;

  Facing(const Augmentations& on, bool is_mirrored, Random random) {
    const bool flipped = random.chance(0.5) && on.vflip;
    const int64_t turns = on.rot90 ? random.below(4) : 0;
    mirrored = is_mirrored != (turns == 1 || turns == 2);
    upside_down = flipped != (turns >= 2);
    transposed = turns % 2 == 1;
  }

  Size turned(Size size) const { return transposed ? Size{size.height, size.width} : size; }
};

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

/// Stretches the turned image to `size`, with the top left corner of the result at `corner`.
Affine laid_at(Point corner, Size size, Size image, Facing facing) {
  const Affine map =
      Affine{facing.mirrored ? -1.0 : 1.0, facing.upside_down ? -1.0 : 1.0,
             corner.x + (facing.mirrored ? size.width : 0), corner.y + (facing.upside_down ? size.height : 0)} *
      Affine::stretch(size, facing.turned(image));
  return facing.transposed ? map * Affine{0, 0, 0, 0, 1, 1} : map;
}

double larger_scale(const Affine& map) {
  return std::max(std::hypot(map.scale_x, map.y_from_x), std::hypot(map.x_from_y, map.scale_y));
}

Box whole_of(Size size) { return {0, 0, static_cast<float>(size.width), static_cast<float>(size.height)}; }

/// A JPEG is reduced by a whole factor, and its last stored row and column may stand for fewer pixels than the others.
/// Its orientation can bring those to the top or the left.
Affine decoded_from_image(const ImageFile& image, Size decoded) {
  if (image.held) return Affine::stretch(decoded, image.size);
  const double factor = std::round(static_cast<double>(std::max(image.size.width, image.size.height)) /
                                   std::max(decoded.width, decoded.height));
  const int turn = image.orientation;
  const bool reversed_x = turn == 2 || turn == 3 || turn == 6 || turn == 7;
  const bool reversed_y = turn == 3 || turn == 4 || turn == 7 || turn == 8;
  return {1 / factor, 1 / factor, reversed_x ? decoded.width - image.size.width / factor : 0,
          reversed_y ? decoded.height - image.size.height / factor : 0};
}

void warp_onto(cv::Mat picture, const ImageFile& image, PixelRange range, const Affine& picture_from_image,
               cv::BorderTypes border, PictureCache* cache) {
  const double scale = larger_scale(picture_from_image);
  cv::Mat source = cache != nullptr ? cache->decode(image, range, std::min(1.0, scale))
                                    : decode_image(image, range, std::min(1.0, scale));
  const Size decoded{source.cols, source.rows};
  // Bilinear sampling skips pixels when it shrinks by two or more.
  if (const double rest = scale * image.size.width / source.cols; rest < 0.5) {
    const auto side = [&](int pixels) { return std::max(1, static_cast<int>(std::lround(pixels * rest))); };
    cv::resize(cv::Mat(source), source, {side(source.cols), side(source.rows)}, 0, 0, cv::INTER_AREA);
  }
  // A thin picture shrinks along one side only, and OpenCV warps no side of 2^15 pixels.
  constexpr int longest_side = 1 << 14;
  if (border != cv::BORDER_REPLICATE && std::max(source.cols, source.rows) >= 2 * longest_side - 1) {
    cv::resize(cv::Mat(source), source, {std::min(source.cols, longest_side), std::min(source.rows, longest_side)}, 0,
               0, cv::INTER_AREA);
  }
  // OpenCV puts pixel centres at whole coordinates.
  const Affine map = Affine{1, 1, -0.5, -0.5} * picture_from_image * decoded_from_image(image, decoded).inverse() *
                     Affine::stretch(decoded, {source.cols, source.rows}) * Affine{1, 1, 0.5, 0.5};
  if (border == cv::BORDER_REPLICATE) return stretch_onto(picture, source, map.inverse());
  cv::warpAffine(source, picture,
                 cv::Matx23d(map.scale_x, map.x_from_y, map.shift_x, map.y_from_x, map.scale_y, map.shift_y),
                 picture.size(), cv::INTER_LINEAR, border);
}

}  // namespace

Placement place(Size image, SizeRule rule, const Augmentations& augmentations, Random random) {
  return place_on(canvas_for(image, rule), image, rule, augmentations, random);
}

Placement place_on(Size canvas, Size image, SizeRule rule, const Augmentations& augmentations, Random random) {
  const Warp warp(augmentations, random);
  const Facing facing(augmentations, warp.mirrored, {random.key(), 0, "facing"});
  const Size size = facing.turned(scaled(resized(image, rule), {warp.zoom, warp.zoom}));
  const Size window = scaled(size, warp.window);
  Size extent{std::min(window.width, canvas.width), std::min(window.height, canvas.height)};
  Point corner{-static_cast<double>(random.below(size.width - extent.width + 1)),
               -static_cast<double>(random.below(size.height - extent.height + 1))};
  if (augmentations.affine) {
    corner.x += std::round((canvas.width - extent.width) / 2.0 + warp.shift.x * canvas.width);
    corner.y += std::round((canvas.height - extent.height) / 2.0 + warp.shift.y * canvas.height);
    extent = canvas;
  }
  return {canvas, extent, warp.turn_within(extent) * laid_at(corner, size, image, facing)};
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
    const Facing facing(augmentations, random.chance(0.5) && augmentations.flip, {random.key(), i, "facing"});
    const Size size = facing.turned(scaled(resized(images[i], rule), {warp.zoom, warp.zoom}));
    const Point corner{point.x - (i % 2 == 0 ? size.width : 0), point.y - (i < 2 ? size.height : 0)};
    placements[i] = {canvas, canvas, warp.turn_within(canvas) * laid_at(corner, size, images[i], facing)};
  }
  return placements;
}

double largest_zoom(const Augmentations& augmentations) {
  return (augmentations.scale ? Augmentations::largest_zoom : 1) * (augmentations.affine ? 1 + affine_zoom : 1) /
         (augmentations.crop ? least_crop : 1);
}

cv::Mat render(const ImageFile& image, PixelRange range, const Placement& placement, PictureCache* cache) {
  cv::Mat canvas(placement.canvas.height, placement.canvas.width, CV_8UC3);
  canvas.rowRange(placement.extent.height, canvas.rows) = 0;
  canvas.colRange(placement.extent.width, canvas.cols) = 0;
  cv::Mat picture = canvas(cv::Rect(0, 0, placement.extent.width, placement.extent.height));
  const Box covered = clip(placement.canvas_from_image * whole_of(image.size), placement.extent);
  if (placement.canvas_from_image.turns() || greatest_gap(covered, whole_of(placement.extent)) > 0.25F)
    picture.reshape(1).setTo(gap_grey);
  render_over(picture, image, range, placement.canvas_from_image, cache);
  return canvas;
}

void render_over(cv::Mat& picture, const ImageFile& image, PixelRange range, const Affine& picture_from_image,
                 PictureCache* cache) {
  const Box reach = picture_from_image * whole_of(image.size);
  const auto corner = [&](float x, float y) {
    return cv::Point(static_cast<int>(first_centre_from(x, picture.cols)),
                     static_cast<int>(first_centre_from(y, picture.rows)));
  };
  const cv::Rect area(corner(reach.x1, reach.y1), corner(reach.x2, reach.y2));
  if (area.empty()) return;
  const Affine area_from_picture{1, 1, -static_cast<double>(area.x), -static_cast<double>(area.y)};
  warp_onto(picture(area), image, range, area_from_picture * picture_from_image,
            picture_from_image.turns() ? cv::BORDER_TRANSPARENT : cv::BORDER_REPLICATE, cache);
}

int64_t render_bytes(const ImageFile& image, SizeRule rule, double zoom) {
  const double scale = zoom * larger_scale(Affine::stretch(resized(image.size, rule), image.size));
  const int64_t canvas_bytes = 3 * pixel_count(canvas_for(image.size, rule));
  return decode_bytes(image, std::min(1.0, scale)) +
         std::llround((1 + zoom * zoom) * static_cast<double>(canvas_bytes));
}

void jitter_hsv(cv::Mat& pixels, Random random) {
  constexpr int hues = 180;
  const double hue = 1 + 0.015 * random.uniform(-1, 1);
  const double saturation = 1 + 0.7 * random.uniform(-1, 1);
  const double value = 1 + 0.4 * random.uniform(-1, 1);
  cv::Mat_<cv::Vec3b> table(1, 256);
  for (int i = 0; i < table.cols; ++i) {
    table(i) = {static_cast<uint8_t>(std::lround(i * hue) % hues), cv::saturate_cast<uint8_t>(i * saturation),
                cv::saturate_cast<uint8_t>(i * value)};
  }
  cv::Mat hsv;
  cv::cvtColor(pixels, hsv, cv::COLOR_RGB2HSV);
  cv::LUT(hsv, table, hsv);
  cv::cvtColor(hsv, pixels, cv::COLOR_HSV2RGB);
}

void jitter_color(cv::Mat& pixels, Random random) {
  constexpr double strength = 0.2;
  const double brightness = random.uniform(1 - strength, 1 + strength);
  const double contrast = random.uniform(1 - strength, 1 + strength);
  const double saturation = random.uniform(1 - strength, 1 + strength);
  const cv::Vec3d luma(0.299, 0.587, 0.114);
  cv::Matx34d mix;
  for (int out = 0; out < 3; ++out) {
    for (int in = 0; in < 3; ++in) {
      mix(out, in) = brightness * contrast * ((out == in ? saturation : 0) + (1 - saturation) * luma[in]);
    }
    mix(out, 3) = brightness * (1 - contrast) * 128;
  }
  cv::transform(pixels, pixels, mix);
}

}  // namespace lanner
