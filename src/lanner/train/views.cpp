#include "lanner/train/views.h"

#include <cmath>

namespace lanner {
namespace {

template <typename T>
T quantile_of(std::vector<T> values, double quantile) {
  if (values.empty()) return 0;
  const auto place = values.begin() + std::llround(quantile * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// The index whose stretch of the running totals holds a uniform draw.
int64_t draw_by_weight(std::span<const double> totals, Random& random) {
  return std::ranges::upper_bound(totals.first(totals.size() - 1), random.uniform() * totals.back()) - totals.begin();
}

}  // namespace

Composition plain_view(const LabelledImage& image, SizeRule size) {
  return {{{&image, place(image.file.size, size, {}, {0, 0, ""})}}};
}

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

int crop_side(std::span<const LabelledImage> images, SizeRule size) {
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

Views::Views(std::span<const LabelledImage> images, const Recipe& recipe)
    : images_(images),
      recipe_(&recipe),
      crop_side_(crop_side(images, recipe.model.size)),
      class_counts_(recipe.model.classes.size()) {
  for (const LabelledImage& image : images) {
    order_.push_back(&image);
    for (const Instance& object : image.objects) class_counts_[object.class_index] += object.crowd ? 0 : 1;
  }
  // A shuffle that other runs share, so that any first few are a fair sample.
  std::ranges::stable_sort(order_, {}, &LabelledImage::content_hash);
  double total = 0;
  for (const LabelledImage* image : order_) {
    for (const Instance& object : image->objects) total += weight_of(object, *image);
    weights_so_far_.push_back(total);
  }
  used_ = count();
}

double Views::weight_of(const Instance& object, const LabelledImage& image) const {
  return object.crowd ? 0
                      : 1 / std::sqrt(class_counts_[object.class_index] * static_cast<double>(image.objects.size()));
}

Composition Views::view(int64_t index) const {
  const LabelledImage& image = *order_[index % std::ssize(order_)];
  const int64_t number = index / std::ssize(order_);
  const SizeRule size = recipe_->model.size;
  if (number == 0) return plain_view(image, size);
  // Every second view is mirrored, so that two views already have both.
  Composition composition;
  for (uint64_t attempt = number << 16;; ++attempt) {
    composition = compose(image, images_, size, recipe_->augmentations, image.content_hash, attempt);
    const bool mirrored = composition.pieces[0].placement.canvas_from_image.determinant() < 0;
    if (!recipe_->augmentations.flip || mirrored == (number % 2 == 1)) break;
  }
  for (Composition::Piece& piece : composition.pieces)
    piece.placement.canvas = {size.rounded_up(piece.placement.extent.width),
                              size.rounded_up(piece.placement.extent.height)};
  return composition;
}

Composition Views::crop(uint64_t position) const {
  constexpr int stride = FrozenEncoder::stride;
  Random random(recipe_->seed, position, "crop");
  const int64_t images = std::min(used_, std::ssize(order_));
  const bool on_object = random.chance(0.5) && weights_so_far_[images - 1] > 0;
  const int64_t rank =
      on_object ? draw_by_weight(std::span(weights_so_far_).first(images), random) : random.below(images);
  const int64_t index = rank + std::ssize(order_) * random.below((used_ - rank - 1) / std::ssize(order_) + 1);
  Composition composition = view(index);
  const Placement whole = composition.pieces[0].placement;

  Point centre{random.uniform() * whole.canvas.width, random.uniform() * whole.canvas.height};
  if (on_object) {
    const LabelledImage& image = *order_[rank];
    std::vector<double> totals;
    for (const Instance& object : image.objects)
      totals.push_back((totals.empty() ? 0 : totals.back()) + weight_of(object, image));
    const Box box = whole.canvas_from_image * image.objects[draw_by_weight(totals, random)].box;
    centre = {(box.x1 + box.x2) / 2 + random.uniform(-4, 4) * stride,
              (box.y1 + box.y2) / 2 + random.uniform(-4, 4) * stride};
  }
  const auto start = [&](double middle, int side, int extent) {
    const int last = std::max(0, std::min(side - crop_side_, extent - 1)) / stride;
    return stride * std::clamp(static_cast<int>(std::lround((middle - crop_side_ / 2.0) / stride)), 0, last);
  };
  const cv::Rect window(start(centre.x, whole.canvas.width, whole.extent.width),
                        start(centre.y, whole.canvas.height, whole.extent.height), crop_side_, crop_side_);
  const Size extent{std::min(crop_side_, whole.extent.width - window.x),
                    std::min(crop_side_, whole.extent.height - window.y)};
  // Padding stays on the right.
  const bool mirrored = random.chance(0.5) && recipe_->augmentations.flip && extent.width == crop_side_;
  const Affine crop_from_view = Affine{mirrored ? -1.0 : 1.0, 1, mirrored ? 1.0 * crop_side_ : 0} *
                                Affine{1, 1, -1.0 * window.x, -1.0 * window.y};
  for (Composition::Piece& piece : composition.pieces)
    piece.placement = {{crop_side_, crop_side_}, extent, crop_from_view * piece.placement.canvas_from_image};
  return {composition.pieces,
          {.color = recipe_->augmentations.color},
          recipe_->seed,
          position,
          {{index, window, mirrored}}};
}

}  // namespace lanner
