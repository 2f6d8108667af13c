#pragma once

#include "lanner/dataset/corrections.h"

namespace lanner {

/// Another class that a label's box looks more like.
struct RivalClass {
  int class_index = 0;
  double likelihood_ratio = 0;  ///< of its looks, if the label is wrong and if it is right; 0 where it has no rival
};

/// Ranks what is probably wrong with the labels, the most probable first. `found` has each image's detections, best
/// first and down to low scores, from a model that was not trained on that image. `rivals` has one for each label, if
/// it is not empty.
std::vector<Suspect> find_suspects(std::span<const LabelledImage> images, std::span<const std::vector<Instance>> found,
                                   int class_count, std::span<const std::vector<RivalClass>> rivals = {});

}  // namespace lanner
