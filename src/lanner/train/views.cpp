#include "lanner/train/views.h"

#include <cmath>

namespace lanner {
namespace {

/// The index whose stretch of the running totals holds a uniform draw.
int64_t draw_by_weight(std::span<const double> totals, Random& random) {
  return std::ranges::upper_bound(totals.first(totals.size() - 1), random.uniform() * totals.back()) - totals.begin();
}

Composition on_its_own_canvas(Composition view, SizeRule size) {
  for (Composition::Piece& piece : view.pieces)
    piece.placement.canvas = {size.rounded_up(piece.placement.extent.width),
                              size.rounded_up(piece.placement.extent.height)};
  return view;
}

}  // namespace

Composition plain_view(const LabelledImage& image, SizeRule size) {
  return {{{&image, place(image.file.size, size, {}, {0, 0, ""})}}};
}

Views::Views(std::span<const LabelledImage> images, const Recipe& recipe)
    : images_(images), recipe_(&recipe), shapes_(images, recipe) {
  for (const LabelledImage& image : images) order_.push_back(&image);
  // A shuffle that other runs share, so that any first few are a fair sample.
  std::ranges::stable_sort(order_, {}, &LabelledImage::content_hash);
  for (size_t shape = 0; shape < CropShapes::count; ++shape) {
    double total = 0;
    for (const LabelledImage* image : order_) {
      for (const Instance& object : image->objects) total += weight_of(object, *image, shape);
      weights_so_far_[shape].push_back(total);
    }
  }
  used_ = count();
}

double Views::weight_of(const Instance& object, const LabelledImage& image, size_t shape) const {
  return shapes_.shape_for(object, image) == shape ? shapes_.weight_of(object, image) : 0;
}

Composition Views::view(int64_t index) const {
  return view_of(*order_[index % std::ssize(order_)], index / std::ssize(order_), images_, *recipe_);
}

Composition view_of(const LabelledImage& image, int64_t number, std::span<const LabelledImage> images,
                    const Recipe& recipe) {
  const SizeRule size = recipe.model.size;
  if (number == 0) return plain_view(image, size);
  // Every second view is mirrored, so that two views already have both.
  Composition composition;
  for (uint64_t attempt = number << 16;; ++attempt) {
    composition = compose(image, images, size, recipe.augmentations, image.content_hash, attempt);
    const bool mirrored = composition.pieces[0].placement.canvas_from_image.determinant() < 0;
    if (!recipe.augmentations.flip || mirrored == (number % 2 == 1)) break;
  }
  return on_its_own_canvas(composition, size);
}

/// A crop is small, so the picture around it may grow with the zoom. That doubles the range of `scale`.
Composition Views::new_view(const LabelledImage& image, const Augmentations& augmentations, uint64_t position) const {
  const SizeRule usual = recipe_->model.size;
  const double zoom = std::pow(augmentations.scale ? Augmentations::largest_zoom : 1,
                               Random(recipe_->seed, position, "size").uniform(-1, 1));
  const auto zoomed = [&](int side) { return static_cast<int>(std::lround(side * zoom)); };
  const SizeRule size = usual.with_sides({zoomed(usual.short_side), zoomed(usual.long_side)});
  return on_its_own_canvas(compose(image, images_, size, augmentations, recipe_->seed, position), size);
}

Composition Views::crop(uint64_t position, const Augmentations& augmentations) const {
  constexpr int stride = FrozenEncoder::stride;
  const bool is_cached = recipe_->views > 0;
  Random random(recipe_->seed, position, "crop");
  const int64_t images = std::min(used_, std::ssize(order_));
  const size_t shape = shapes_.draw({recipe_->seed, position / recipe_->batch, "crop shape"});
  const Size size = shapes_.size_of(shape);
  const auto weights = std::span(weights_so_far_[shape]).first(images);
  const bool on_object = random.chance(0.5) && weights.back() > 0;
  const int64_t rank = on_object ? draw_by_weight(weights, random) : random.below(images);
  const int64_t index = rank + std::ssize(order_) * random.below((used_ - rank - 1) / std::ssize(order_) + 1);
  Composition composition = is_cached ? view(index) : new_view(*order_[rank], augmentations, position);
  const Placement whole = composition.pieces[0].placement;

  Point centre{random.uniform() * whole.canvas.width, random.uniform() * whole.canvas.height};
  if (on_object) {
    const LabelledImage& image = *order_[rank];
    std::vector<double> totals;
    for (const Instance& object : image.objects)
      totals.push_back((totals.empty() ? 0 : totals.back()) + weight_of(object, image, shape));
    const Box box = whole.canvas_from_image * image.objects[draw_by_weight(totals, random)].box;
    // A crop that was shaped for the object stays around it.
    const auto near = [&](float low, float high, int side) {
      const double slack = shape == CropShapes::square ? 4 : (static_cast<double>(side) - high + low) / 2 / stride;
      return (low + high) / 2 + random.uniform(-4, 4) * stride * std::clamp(slack / 4, 0.0, 1.0);
    };
    centre = {near(box.x1, box.x2, size.width), near(box.y1, box.y2, size.height)};
  }
  const auto start = [&](double middle, int own, int side, int extent) {
    const int grain = is_cached ? stride : 1;
    const int last = std::max(0, is_cached ? std::min(side - own, extent - 1) : extent - own) / grain;
    return grain * std::clamp(static_cast<int>(std::lround((middle - own / 2.0) / grain)), 0, last);
  };
  const cv::Rect window(start(centre.x, size.width, whole.canvas.width, whole.extent.width),
                        start(centre.y, size.height, whole.canvas.height, whole.extent.height), size.width,
                        size.height);
  const Size extent{std::min(size.width, whole.extent.width - window.x),
                    std::min(size.height, whole.extent.height - window.y)};
  // Padding stays on the right. A mirrored token still tells its own slant, by which crossing objects are told apart.
  const bool mirrored =
      random.chance(0.5) && is_cached && augmentations.flip && extent.width == size.width && !recipe_->model.crossing;
  const Affine crop_from_view = Affine{mirrored ? -1.0 : 1.0, 1, mirrored ? 1.0 * size.width : 0} *
                                Affine{1, 1, -1.0 * window.x, -1.0 * window.y};
  for (Composition::Piece& piece : composition.pieces)
    piece.placement = {size, extent, crop_from_view * piece.placement.canvas_from_image};
  if (!is_cached) return composition;
  return {composition.pieces,
          {.color = recipe_->augmentations.color},
          recipe_->seed,
          position,
          {{index, window, mirrored}}};
}

}  // namespace lanner
