#include "lanner/train/composition.h"

#include <opencv2/core.hpp>

#include <array>

#include "lanner/geometry/shape.h"

namespace lanner {
namespace {

constexpr double mixup_chance = 0.25;

void add_object(Scene& scene, const Instance& object, const Placement& placement) {
  constexpr float smallest_side = 0.5F;
  constexpr double least_visible_share = 0.25;
  Warped warped = warp(object, placement.canvas_from_image, placement.extent);
  const Box box = warped.object.box;
  if (box.width() < smallest_side || box.height() < smallest_side) return;
  if (object.crowd || warped.visible_share < least_visible_share) return scene.crowds.push_back(box);
  scene.objects.push_back(std::move(warped.object));
}

/// The median of 63 uniform numbers follows Beta(32, 32).
double blend_ratio(Random random) {
  std::array<double, 63> draws{};
  for (double& draw : draws) draw = random.uniform();
  std::ranges::sort(draws);
  return draws[draws.size() / 2];
}

}  // namespace

Composition compose(const LabelledImage& own, std::span<const LabelledImage> images, SizeRule size,
                    const Augmentations& augmentations, uint64_t seed, uint64_t position) {
  Composition composition{{}, augmentations, seed, position};
  const Size canvas = canvas_for(own.file.size, size);
  Random choice(seed, position, "partners");
  const bool mixed = choice.chance(mixup_chance) && augmentations.mixup;
  const auto partner = [&] { return &images[choice.below(std::ssize(images))]; };
  const auto add_picture = [&](const LabelledImage* first, bool blended) {
    const Random random(seed, position, blended ? "blended placement" : "placement");
    if (!augmentations.mosaic) {
      return composition.pieces.push_back(
          {first, place_on(canvas, first->file.size, size, augmentations, random), blended});
    }
    const std::array tiles{first, partner(), partner(), partner()};
    std::array<Size, 4> sizes;
    std::ranges::transform(tiles, sizes.begin(), [](const LabelledImage* tile) { return tile->file.size; });
    const auto placements = place_mosaic(canvas, sizes, size, augmentations, random);
    for (size_t i = 0; i < tiles.size(); ++i) composition.pieces.push_back({tiles[i], placements[i], blended});
  };
  add_picture(&own, false);
  if (mixed) {
    add_picture(partner(), true);
    for (Composition::Piece& piece : composition.pieces) piece.placement.extent = canvas;
  }
  return composition;
}

Scene scene_of(const Composition& composition) {
  Scene scene{
      .canvas = composition.pieces[0].placement.canvas, .seed = composition.seed, .position = composition.position};
  for (const Composition::Piece& piece : composition.pieces) {
    for (const Instance& object : piece.image->objects) add_object(scene, object, piece.placement);
  }
  for (const auto& [crop, place] : composition.patches) {
    Scene pasted = scene_of(crop);
    for (Instance& object : pasted.objects)
      shift(scene.objects.emplace_back(std::move(object)), place.x, place.y, composition.pieces[0].placement.extent);
    for (const Box& crowd : pasted.crowds) scene.crowds.push_back(Affine{1, 1, 1.0 * place.x, 1.0 * place.y} * crowd);
  }
  return scene;
}

Scene scene_of(const LabelledImage& image, const Placement& placement, uint64_t seed, uint64_t position) {
  return scene_of({{{&image, placement}}, {}, seed, position});
}

cv::Mat paint(const Composition& composition, PixelRange range, const ImageFile*& reading, PictureCache* cache) {
  const auto random = [&](std::string_view purpose) { return Random(composition.seed, composition.position, purpose); };
  cv::Mat pixels;
  cv::Mat second;
  for (const auto& [image, placement, blended] : composition.pieces) {
    reading = &image->file;
    cv::Mat& picture = blended ? second : pixels;
    if (picture.empty()) {
      picture = render(image->file, range, placement, cache);
    } else {
      render_over(picture, image->file, range, placement.canvas_from_image, cache);
    }
  }
  if (!second.empty()) {
    const double ratio = blend_ratio(random("blend"));
    cv::addWeighted(pixels, ratio, second, 1 - ratio, 0, pixels);
  }
  if (composition.augmentations.color) jitter_color(pixels, random("color"));
  if (composition.augmentations.hsv) jitter_hsv(pixels, random("hsv"));
  for (const auto& [crop, place] : composition.patches) paint(crop, range, reading, cache).copyTo(pixels(place));
  return pixels;
}

}  // namespace lanner
