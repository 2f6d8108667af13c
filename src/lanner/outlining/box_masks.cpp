#include "lanner/outlining/box_masks.h"

#include <opencv2/core.hpp>

#include <numbers>

#include "lanner/dataset/labels.h"
#include "lanner/geometry/polygon.h"
#include "lanner/geometry/resample.h"
#include "lanner/geometry/rle.h"
#include "lanner/imaging/bitmap.h"

namespace lanner {

Polygon ellipse_in(const Instance& object, Size image) {
  constexpr int corners = 16;
  const OrientedBox box = object.oriented.value_or(turned(object.box));
  const Affine image_from_circle =
      Affine::rotation(box.radians, {box.x, box.y}) * Affine{box.width / 2, box.height / 2, box.x, box.y};
  Polygon ellipse;
  for (int corner = 0; corner < corners; ++corner) {
    const double angle = 2 * std::numbers::pi * corner / corners;
    const Point place = image_from_circle.map({std::cos(angle), std::sin(angle)});
    // In eighths of a pixel, which every format writes exactly enough.
    ellipse.insert(ellipse.end(),
                   {static_cast<float>(std::round(8 * place.x) / 8), static_cast<float>(std::round(8 * place.y) / 8)});
  }
  ellipse = clip(ellipse, image);
  return polygons_area({ellipse}) > 0 ? ellipse : box_outline(object.box);
}

Mask as_label(const Rle& mask, const Instance& object) {
  constexpr double least_iou = 0.93;
  constexpr float least_share_of_box = 0.01F;
  if (rle_area(mask) == 0) return Polygons{ellipse_in(object, mask.size)};
  // Within its bounds, so that no bitmap of the whole image is made.
  const Box bounds = rle_bounds(mask);
  const cv::Point corner(cv::Point2f(bounds.x1, bounds.y1));
  const Size size{static_cast<int>(bounds.width()), static_cast<int>(bounds.height())};
  Rle own = rle_placed(mask, -corner.x, -corner.y, size);
  if (object.oriented) {
    const Rle allowed = warp(Polygons{outline_of(*object.oriented)}, {1, 1, -bounds.x1, -bounds.y1}, size);
    own = rle_from_bitmap(bitmap_from_rle(own, size) & bitmap_from_rle(allowed, size), {}, size);
  }
  const int64_t area = rle_area(own);
  if (static_cast<float>(area) <= least_share_of_box * object.box.area())
    return Polygons{ellipse_in(object, mask.size)};
  for (const auto trace : {rough_outlines, outlines_from_rle}) {
    Polygons parts = trace(own);
    const Rle filled = rasterise(parts, size);
    const int64_t shared = rle_intersection(filled, own);
    if (static_cast<double>(shared) < least_iou * static_cast<double>(area + rle_area(filled) - shared)) continue;
    for (Polygon& part : parts) {
      for (size_t i = 0; i < part.size(); ++i) part[i] += i % 2 == 0 ? bounds.x1 : bounds.y1;
    }
    return parts;
  }
  return rle_placed(own, corner.x, corner.y, mask.size);
}

double scale_for(std::span<const Instance> objects, Size image) {
  double shortest = std::min(image.width, image.height);
  for (const Instance& object : objects) {
    if (const auto window = window_for(object.box, image, outlining_side))
      shortest = std::min<double>({shortest, window->width(), window->height()});
  }
  return std::min(1.0, outlining_side / shortest);
}

std::vector<Mask> masks_for(const Outliner& outliner, const cv::Mat& picture, Size size,
                            std::span<const Instance> objects, const Observer& observer) {
  const auto window_of = [&](size_t index) { return window_for(objects[index].box, size, outlining_side); };
  std::vector<Mask> masks(objects.size());
  for (size_t first = 0; first < objects.size(); ++first) {
    if (has_mask(masks[first])) continue;
    stop_if_asked(observer);
    const std::optional<Box> window = window_of(first);
    std::vector<size_t> indices;
    std::vector<Prompt> prompts;
    for (size_t index = first; index < objects.size(); ++index) {
      if (window_of(index) != window) continue;
      indices.push_back(index);
      prompts.push_back({.box = objects[index].box});
    }
    const std::vector<Rle> found = outliner.masks(*outliner.embed(picture, size, window), prompts);
    for (size_t i = 0; i < found.size(); ++i) masks[indices[i]] = as_label(found[i], objects[indices[i]]);
  }
  return masks;
}

}  // namespace lanner
