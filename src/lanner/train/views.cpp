#include "lanner/train/views.h"

#include <cmath>

namespace lanner {
namespace {

constexpr int stride = FrozenEncoder::stride;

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

/// The whole tokens of a view that hold an object and a little around it; none if the view does not show it.
cv::Rect tokens_around(const Instance& object, const Placement& view, Random& random) {
  const Box box = view.canvas_from_image * object.box;
  const auto token = [&](float place, double outward) {
    return cvFloor((place + outward * random.uniform(stride / 4.0, 2 * stride)) / stride);
  };
  const cv::Point first{token(box.x1, -1), token(box.y1, -1)};
  const cv::Point last{token(box.x2, 1), token(box.y2, 1)};
  return cv::Rect(first * stride, (last + cv::Point(1, 1)) * stride) &
         cv::Rect(0, 0, view.extent.width / stride * stride, view.extent.height / stride * stride);
}

Box box_of(cv::Rect pixels) {
  const cv::Rect2f place = pixels;
  return {place.x, place.y, place.br().x, place.br().y};
}

/// Whole tokens that touch none of the boxes, if a few draws find any.
std::optional<cv::Rect> free_place(cv::Size size, Size extent, std::span<const Box> taken, Random& random) {
  constexpr int draws = 10;
  const auto start = [&](int own, int whole) {
    return stride * static_cast<int>(random.below((whole - own) / stride + 1));
  };
  for (int draw = 0; draw < draws && size.width <= extent.width && size.height <= extent.height; ++draw) {
    const cv::Rect place{start(size.width, extent.width), start(size.height, extent.height), size.width, size.height};
    if (std::ranges::none_of(taken, [&](const Box& box) { return intersection_area(box, box_of(place)) > 0; }))
      return place;
  }
  return std::nullopt;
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

int64_t Views::draw_view(int64_t rank, Random& random) const {
  return rank + std::ssize(order_) * random.below((used_ - rank - 1) / std::ssize(order_) + 1);
}

const Instance& Views::draw_object(int64_t rank, size_t shape, Random& random) const {
  const LabelledImage& image = *order_[rank];
  std::vector<double> totals;
  for (const Instance& object : image.objects)
    totals.push_back((totals.empty() ? 0 : totals.back()) + weight_of(object, image, shape));
  return image.objects[draw_by_weight(totals, random)];
}

Composition Views::cut(Composition view, int64_t index, cv::Rect window, uint64_t position, bool mirrors) const {
  const bool is_cached = recipe_->views > 0;
  const Size whole = view.pieces[0].placement.extent;
  const Size extent{std::min(window.width, whole.width - window.x), std::min(window.height, whole.height - window.y)};
  // Padding stays on the right. A mirrored token still tells its own slant, and which side of its object it shows.
  const bool needs_neither = !recipe_->model.crossing && recipe_->model.task <= Task::masks;
  const bool mirrored = mirrors && is_cached && extent.width == window.width && needs_neither;
  const Affine crop_from_view = Affine{mirrored ? -1.0 : 1.0, 1, mirrored ? 1.0 * window.width : 0} *
                                Affine{1, 1, -1.0 * window.x, -1.0 * window.y};
  for (Composition::Piece& piece : view.pieces)
    piece.placement = {{window.width, window.height}, extent, crop_from_view * piece.placement.canvas_from_image};
  if (!is_cached) return view;
  return {view.pieces, {.color = recipe_->augmentations.color}, recipe_->seed, position, {{index, window, mirrored}}};
}

/// A token has seen its whole picture, so an object keeps its surroundings wherever it is pasted.
void Views::add_patches(Composition& crop) const {
  constexpr int most_patches = 3;
  constexpr double largest_share = 0.35;  // of the crop
  const auto weights = std::span(weights_so_far_[CropShapes::square]).first(std::min(used_, std::ssize(order_)));
  Random random(recipe_->seed, crop.position, "paste");
  const Size extent = crop.pieces[0].placement.extent;
  std::vector<Box> taken;
  for (const Composition::Piece& piece : crop.pieces) {
    for (const Instance& object : piece.image->objects) taken.push_back(piece.placement.canvas_from_image * object.box);
  }
  for (int patch = 0; patch < most_patches && weights.back() > 0; ++patch) {
    const int64_t rank = draw_by_weight(weights, random);
    const int64_t index = draw_view(rank, random);
    const Composition source = view(index);
    const cv::Rect window =
        tokens_around(draw_object(rank, CropShapes::square, random), source.pieces[0].placement, random);
    if (window.empty() || window.area() > largest_share * static_cast<double>(pixel_count(extent))) continue;
    const std::optional<cv::Rect> place = free_place(window.size(), extent, taken, random);
    if (!place) continue;
    taken.push_back(box_of(*place));
    const bool mirrors = random.chance(0.5) && recipe_->augmentations.flip;
    crop.patches.push_back({cut(source, index, window, crop.position, mirrors), *place});
  }
}

Composition Views::crop(uint64_t position, const Augmentations& augmentations) const {
  const bool is_cached = recipe_->views > 0;
  Random random(recipe_->seed, position, "crop");
  const int64_t images = std::min(used_, std::ssize(order_));
  const size_t shape = shapes_.draw({recipe_->seed, position / recipe_->batch, "crop shape"});
  const Size size = shapes_.size_of(shape);
  const auto weights = std::span(weights_so_far_[shape]).first(images);
  const bool on_object = random.chance(0.5) && weights.back() > 0;
  const int64_t rank = on_object ? draw_by_weight(weights, random) : random.below(images);
  const int64_t index = draw_view(rank, random);
  const Composition composition = is_cached ? view(index) : new_view(*order_[rank], augmentations, position);
  const Placement whole = composition.pieces[0].placement;

  Point centre{random.uniform() * whole.canvas.width, random.uniform() * whole.canvas.height};
  if (on_object) {
    const Box box = whole.canvas_from_image * draw_object(rank, shape, random).box;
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
  Composition sample = cut(composition, index, window, position, random.chance(0.5) && augmentations.flip);
  if (is_cached && augmentations.paste) add_patches(sample);
  return sample;
}

}  // namespace lanner
