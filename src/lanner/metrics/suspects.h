#pragma once

#include "lanner/dataset/corrections.h"

namespace lanner {

/// Ranks what is probably wrong with the labels, the most probable first. `found` has each image's detections, best
/// first and down to low scores, from a model that was not trained on that image.
std::vector<Suspect> find_suspects(std::span<const LabelledImage> images, std::span<const std::vector<Instance>> found,
                                   int class_count);

}  // namespace lanner
