#include "lanner/imaging/augment.h"

#include <opencv2/core.hpp>
#include <opencv2/imgproc.hpp>

#include <cmath>

namespace lanner {
namespace {

double larger_scale(const Affine& map) { return std::max(std::abs(map.scale_x), std::abs(map.scale_y)); }

/// A JPEG is reduced by a whole factor, and its last stored row and column may stand for fewer pixels than the others.
/// Its orientation can bring those to the top or the left.
Affine decoded_from_image(const ImageFile& image, Size decoded) {
  const double factor = std::round(static_cast<double>(std::max(image.size.width, image.size.height)) /
                                   std::max(decoded.width, decoded.height));
  const int turn = image.orientation;
  const bool reversed_x = turn == 2 || turn == 3 || turn == 6 || turn == 7;
  const bool reversed_y = turn == 3 || turn == 4 || turn == 7 || turn == 8;
  return {1 / factor, 1 / factor, reversed_x ? decoded.width - image.size.width / factor : 0,
          reversed_y ? decoded.height - image.size.height / factor : 0};
}

}  // namespace

Placement place(Size image, SizeRule rule, const Augmentations& augmentations, Random random) {
  // Every draw is made whatever is switched on, so that one augmentation does not change another.
  const bool mirrored = random.chance(0.5) && augmentations.flip;
  const double exponent = random.uniform(-1, 1);
  const double zoom = augmentations.scale ? std::pow(Augmentations::largest_zoom, exponent) : 1;
  const Size plain = resized(image, rule);
  const auto zoomed = [&](int side) { return std::max(1, static_cast<int>(std::lround(side * zoom))); };
  const Size size{zoomed(plain.width), zoomed(plain.height)};

  const Size canvas = canvas_for(image, rule);
  const Size extent{std::min(size.width, canvas.width), std::min(size.height, canvas.height)};
  const auto left = static_cast<double>(random.below(size.width - extent.width + 1));
  const auto top = static_cast<double>(random.below(size.height - extent.height + 1));
  const Affine canvas_from_zoomed{mirrored ? -1.0 : 1.0, 1, (mirrored ? size.width : 0) - left, -top};
  return {canvas, extent, canvas_from_zoomed * Affine::stretch(size, image)};
}

cv::Mat render(const ImageFile& image, PixelRange range, const Placement& placement) {
  const double scale = larger_scale(placement.canvas_from_image);
  cv::Mat source = decode_image(image, range, std::min(1.0, scale));
  const Size decoded{source.cols, source.rows};
  // Bilinear sampling skips pixels when it shrinks by two or more.
  if (const double rest = scale * image.size.width / source.cols; rest < 0.5) {
    const auto side = [&](int pixels) { return std::max(1, static_cast<int>(std::lround(pixels * rest))); };
    cv::resize(cv::Mat(source), source, {side(source.cols), side(source.rows)}, 0, 0, cv::INTER_AREA);
  }
  // OpenCV puts pixel centres at whole coordinates.
  const Affine map = Affine{1, 1, -0.5, -0.5} * placement.canvas_from_image *
                     decoded_from_image(image, decoded).inverse() *
                     Affine::stretch(decoded, {source.cols, source.rows}) * Affine{1, 1, 0.5, 0.5};
  cv::Mat canvas = cv::Mat::zeros(placement.canvas.height, placement.canvas.width, CV_8UC3);
  cv::Mat covered = canvas(cv::Rect(0, 0, placement.extent.width, placement.extent.height));
  cv::warpAffine(source, covered, cv::Matx23d(map.scale_x, 0, map.shift_x, 0, map.scale_y, map.shift_y), covered.size(),
                 cv::INTER_LINEAR, cv::BORDER_REPLICATE);
  return canvas;
}

int64_t render_bytes(const ImageFile& image, SizeRule rule) {
  constexpr double zoom = Augmentations::largest_zoom;
  const double scale = zoom * larger_scale(Affine::stretch(resized(image.size, rule), image.size));
  const int64_t canvas_bytes = 3 * pixel_count(canvas_for(image.size, rule));
  return decode_bytes(image, std::min(1.0, scale)) +
         std::llround((1 + zoom * zoom) * static_cast<double>(canvas_bytes));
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
