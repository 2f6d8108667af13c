#include "lanner/train/worst_case.h"

#include <opencv2/imgproc.hpp>

#include "lanner/train/composition.h"

namespace lanner {
namespace {

/// As many copies of an image as `augmentations` can join in one sample, all in view, and each on other cells.
Composition fullest_composition(const LabelledImage& image, Size canvas, const Augmentations& augmentations) {
  const int across = augmentations.mosaic || augmentations.paste ? 2 : 1;
  const Size piece{canvas.width / across, canvas.height / across};
  const Affine mirror{-1, 1, static_cast<double>(canvas.width), 0};
  Composition composition;
  for (int i = 0; i < across * across; ++i) {
    const int left = i % across * piece.width;
    const int top = i / across * piece.height;
    const Affine map =
        Affine{1, 1, static_cast<double>(left), static_cast<double>(top)} * Affine::stretch(piece, image.file.size);
    composition.pieces.push_back({&image, {canvas, canvas, map}});
    if (augmentations.mixup) composition.pieces.push_back({&image, {canvas, canvas, mirror * map}, true});
  }
  return composition;
}

}  // namespace

Size largest_canvas(std::span<const LabelledImage> images, SizeRule size) {
  const auto pixels = [&](const LabelledImage& image) { return pixel_count(canvas_for(image.file.size, size)); };
  return canvas_for(std::ranges::max_element(images, {}, pixels)->file.size, size);
}

double total_canvas_pixels(std::span<const LabelledImage> images, SizeRule size) {
  double pixels = 0;
  for (const LabelledImage& image : images)
    pixels += static_cast<double>(pixel_count(canvas_for(image.file.size, size)));
  return pixels;
}

double in_largest_canvases(std::span<const LabelledImage> images, SizeRule size) {
  return total_canvas_pixels(images, size) / static_cast<double>(pixel_count(largest_canvas(images, size)));
}

std::vector<Sample> worst_samples(const Split& split, const Recipe& recipe, const Augmentations& augmentations,
                                  const Detector& model, int64_t feature_channels, Size canvas, int count) {
  const auto objects = [](const LabelledImage& image) { return image.objects.size(); };
  const LabelledImage& crowded = *std::ranges::max_element(split.images, {}, objects);
  const Placement placement{canvas, canvas, Affine::stretch(canvas, crowded.file.size)};
  // Rendered as the loader would, since stretching first could need a larger decode than any real sample.
  const Placement plain = place(crowded.file.size, recipe.model.size, {}, {0, 0, ""});
  const cv::Mat picture = render(crowded.file, recipe.model.pixel_range, plain);
  cv::Mat pixels;
  cv::resize(picture(cv::Rect(0, 0, plain.extent.width, plain.extent.height)), pixels, {canvas.width, canvas.height});
  std::vector<std::unique_ptr<Targets>> targets;
  Composition composition = fullest_composition(crowded, canvas, augmentations);
  composition.seed = recipe.seed;
  for (; std::ssize(targets) < count; ++composition.position)
    targets.push_back(model.make_targets(scene_of(composition)));
  total_counts(targets);
  std::vector<Sample> samples;
  for (auto& one : targets) samples.push_back({&crowded.file, placement, pixels, std::move(one)});
  if (feature_channels == 0) return samples;
  constexpr int stride = FrozenEncoder::stride;
  const cv::Mat features =
      cv::Mat::zeros(canvas.height / stride, static_cast<int>(canvas.width / stride * feature_channels), CV_16U);
  for (Sample& sample : samples) sample.features = features;
  return samples;
}

}  // namespace lanner
