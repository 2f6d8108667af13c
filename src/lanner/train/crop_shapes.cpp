#include "lanner/train/crop_shapes.h"

#include <cmath>
#include <numeric>

#include "lanner/models/detector.h"

namespace lanner {
namespace {

constexpr size_t wider_shape = 1;
constexpr size_t higher_shape = 2;
constexpr int crop_margin = 2 * FrozenEncoder::stride;  ///< which an object leaves free in a crop that holds it

template <typename T>
T quantile_of(std::vector<T> values, double quantile) {
  if (values.empty()) return 0;
  const auto place = values.begin() + std::llround(quantile * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// Large enough for nearly every object, within limits.
int square_side(std::span<const LabelledImage> images, SizeRule size) {
  constexpr int least = 256;
  constexpr int most = 384;
  const double large =
      object_quantile(images, size, 0.9, [](const Box& box) { return double{std::max(box.width(), box.height())}; });
  std::vector<int> short_sides;
  for (const LabelledImage& image : images) {
    const Size canvas = canvas_for(image.file.size, size);
    short_sides.push_back(std::min(canvas.width, canvas.height));
  }
  return std::min(std::clamp(size.rounded_up(std::max(static_cast<int>(large), size.long_side / 2)), least, most),
                  quantile_of(std::move(short_sides), 0.5));
}

/// The size of a crop that holds the object in any view.
Size room_for(const Instance& object, const LabelledImage& image, SizeRule size, bool turns) {
  const Box box = Affine::stretch(resized(image.file.size, size), image.file.size) * object.box;
  const float longer = std::max(box.width(), box.height());
  const Size canvas = canvas_for(image.file.size, size);
  return {std::min(canvas.width, static_cast<int>(turns ? longer : box.width()) + crop_margin),
          std::min(canvas.height, static_cast<int>(turns ? longer : box.height()) + crop_margin)};
}

}  // namespace

double object_quantile(std::span<const LabelledImage> images, SizeRule size, double quantile,
                       double (*measure)(const Box&)) {
  std::vector<double> values;
  for (const LabelledImage& image : images) {
    const Affine canvas_from_image = Affine::stretch(resized(image.file.size, size), image.file.size);
    for (const Instance& object : image.objects) {
      if (!object.crowd) values.push_back(measure(canvas_from_image * object.box));
    }
  }
  return quantile_of(std::move(values), quantile);
}

CropShapes::CropShapes(std::span<const LabelledImage> images, const Recipe& recipe)
    : size_(recipe.model.size), turns_(recipe.augmentations.rot90), class_counts_(recipe.model.classes.size()) {
  // A rarer shape would add little but memory.
  constexpr double least_share = 0.02;
  const int side = square_side(images, size_);
  sizes_.fill({side, side});
  for (const LabelledImage& image : images) {
    for (const Instance& object : image.objects) class_counts_[object.class_index] += object.crowd ? 0 : 1;
  }
  std::array<double, count> weights{};
  for (const LabelledImage& image : recipe.crops == Crops::square ? images.first(0) : images) {
    for (const Instance& object : image.objects) {
      const size_t shape = shape_for(object, image);
      const Size room = room_for(object, image, size_, turns_);
      weights[shape] += weight_of(object, image);
      sizes_[shape] = {std::max(sizes_[shape].width, size_.rounded_up(room.width)),
                       std::max(sizes_[shape].height, size_.rounded_up(room.height))};
    }
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (size_t shape = square + 1; shape < count; ++shape) {
    shares_[shape] = weights[shape] > least_share * total ? weights[shape] / total : 0;
    shares_[square] -= shares_[shape];
  }
}

size_t CropShapes::shape_for(const Instance& object, const LabelledImage& image) const {
  const Size room = room_for(object, image, size_, turns_);
  const size_t shape =
      (room.width > sizes_[square].width ? wider_shape : 0) + (room.height > sizes_[square].height ? higher_shape : 0);
  return shares_[shape] > 0 ? shape : square;
}

double CropShapes::weight_of(const Instance& object, const LabelledImage& image) const {
  return object.crowd ? 0
                      : 1 / std::sqrt(class_counts_[object.class_index] * static_cast<double>(image.objects.size()));
}

size_t CropShapes::draw(Random random) const {
  double left = random.uniform();
  for (size_t shape = square + 1; shape < count; ++shape) {
    left -= shares_[shape];
    if (left < 0) return shape;
  }
  return square;
}

Size CropShapes::largest() const {
  Size largest = sizes_[square];
  for (size_t shape = 0; shape < count; ++shape) {
    if (shares_[shape] > 0 && pixel_count(sizes_[shape]) > pixel_count(largest)) largest = sizes_[shape];
  }
  return largest;
}

double CropShapes::mean_pixels() const {
  double pixels = 0;
  for (size_t shape = 0; shape < count; ++shape)
    pixels += shares_[shape] * static_cast<double>(pixel_count(sizes_[shape]));
  return pixels;
}

}  // namespace lanner
