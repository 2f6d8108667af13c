#include "lanner/dataset/shapes.h"

#include <fmt/format.h>
#include <opencv2/imgproc.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "lanner/base/random.h"
#include "lanner/dataset/writers/staging.h"
#include "lanner/dataset/writers/writers.h"
#include "lanner/geometry/polygon.h"
#include "lanner/imaging/draw.h"

namespace lanner {
namespace {

constexpr std::array<std::pair<std::string_view, int>, 3> corners_of_shape{
    {{"circle", 40}, {"square", 4}, {"triangle", 3}}};

cv::Scalar colour(double hue, double saturation, double value) {
  cv::Mat3f pixel(1, 1, cv::Vec3d(hue, saturation, value));
  cv::cvtColor(pixel, pixel, cv::COLOR_HSV2RGB);
  return cv::Scalar(pixel(0)) * 255;
}

/// A few muted colours, melted into each other.
cv::Mat paint_background(Random& random, Size size, bool dark) {
  cv::Mat knots(3, 3, CV_8UC3);
  for (int i = 0; i < 9; ++i) {
    const double hue = random.uniform(0, 360);
    const double saturation = random.uniform(0.05, dark ? 0.45 : 0.2);
    knots(cv::Rect(i % 3, i / 3, 1, 1)) =
        colour(hue, saturation, dark ? random.uniform(0.12, 0.32) : random.uniform(0.85, 1));
  }
  cv::Mat picture;
  cv::resize(knots, picture, {size.width, size.height}, 0, 0, cv::INTER_CUBIC);
  return picture;
}

Instance place_shape(Random& random, Size size) {
  Instance object{.class_index = static_cast<int>(random.below(corners_of_shape.size()))};
  const int corners = corners_of_shape.at(object.class_index).second;
  const double turn = std::numbers::pi * (0.5 + 1.0 / corners) + random.uniform(-0.3, 0.3);
  Polygon outline;
  for (int i = 0; i < corners; ++i) {
    const double angle = turn + 2 * std::numbers::pi * i / corners;
    outline.insert(outline.end(), {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
  }
  const Box unit = polygons_bounds({outline});
  const double scale =
      random.uniform(0.22, 0.45) * std::min(size.width, size.height) / std::max(unit.width(), unit.height());
  const std::array offset{random.uniform(1, size.width - 1 - scale * unit.width()) - scale * unit.x1,
                          random.uniform(1, size.height - 1 - scale * unit.height()) - scale * unit.y1};
  for (size_t i = 0; i < outline.size(); ++i)
    outline[i] = static_cast<float>(std::round((outline[i] * scale + offset.at(i % 2)) * 16) / 16);
  object.box = polygons_bounds({outline});
  object.area = polygons_area({outline});
  object.mask = Polygons{std::move(outline)};
  return object;
}

void paint_shape(cv::Mat& picture, const Polygon& outline, const cv::Scalar& fill) {
  constexpr int fraction_bits = 4;
  std::vector<cv::Point> points;
  for (size_t i = 0; i < outline.size(); i += 2)
    points.emplace_back(cv::Point2f(outline[i] - 0.5F, outline[i + 1] - 0.5F) * (1 << fraction_bits));
  cv::fillConvexPoly(picture, points, fill, cv::LINE_AA, fraction_bits);
}

LabelledImage write_image(const fs::path& file, Random random, Size size) {
  const bool dark = random.chance(0.5);
  cv::Mat picture = paint_background(random, size, dark);
  LabelledImage image{.file = {.path = file, .size = size}};
  const int64_t wanted = 1 + random.below(4);
  for (int attempt = 0; attempt < 50 && std::ssize(image.objects) < wanted; ++attempt) {
    Instance object = place_shape(random, size);
    const auto overlaps = [&](const Instance& other) {
      return intersection_area(object.box, other.box) > 0.02F * std::min(object.box.area(), other.box.area());
    };
    if (std::ranges::any_of(image.objects, overlaps)) continue;
    const double hue = 110 * object.class_index + random.uniform(0, 45);
    const double saturation = random.uniform(0.6, 0.9);
    paint_shape(picture, std::get<Polygons>(object.mask)[0],
                colour(hue, saturation, dark ? random.uniform(0.85, 1) : random.uniform(0.6, 0.85)));
    image.objects.push_back(std::move(object));
  }
  write_picture(file, picture);
  return image;
}

void write_shapes(const fs::path& folder, const ShapesOptions& options) {
  std::vector<Class> classes;
  for (const auto& [name, corners] : corners_of_shape) classes.push_back({std::string(name), std::ssize(classes) + 1});
  for (const auto& [name, count] : {std::pair{"train", options.train_images}, {"val", options.val_images}}) {
    std::vector<LabelledImage> images;
    std::vector<std::string> names;
    for (int i = 0; i < count; ++i) {
      names.push_back(fmt::format("{}_{:04}.jpg", name, i));
      images.push_back(write_image(folder / name / names.back(), Random(options.seed, i, name), options.size));
    }
    if (count > 0)
      write_coco_file(folder / "annotations" / fmt::format("instances_{}.json", name), classes, images, names);
  }
}

}  // namespace

void write_shapes_dataset(const fs::path& folder, const ShapesOptions& options) {
  const Staging staging(folder);
  write_shapes(staging.folder, options);
  staging.merge();
}

}  // namespace lanner
