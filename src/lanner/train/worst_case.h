#pragma once

#include "lanner/inference/batches.h"
#include "lanner/train/recipe.h"

// The samples that a rehearsal runs, and how the real ones compare with them.
namespace lanner {

Size largest_canvas(std::span<const LabelledImage> images, SizeRule size);
double total_canvas_pixels(std::span<const LabelledImage> images, SizeRule size);
/// The images' canvases, added up, in units of the largest.
double in_largest_canvases(std::span<const LabelledImage> images, SizeRule size);

/// The split's most crowded image, stretched over a canvas, with the labels of its fullest composition, and with blank
/// features of so many channels.
std::vector<Sample> worst_samples(const Split& split, const Recipe& recipe, const Augmentations& augmentations,
                                  const Detector& model, int64_t feature_channels, Size canvas, int count);

}  // namespace lanner
