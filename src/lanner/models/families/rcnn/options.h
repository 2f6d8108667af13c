#pragma once

#include <cstdint>
#include <vector>

#include "lanner/models/conventions.h"

namespace lanner::rcnn {

/// How many examples an image gives a loss.
struct Quota {
  int64_t total = 0;
  int64_t positives = 0;  ///< at most
};

/// The sizes of a Faster or Mask R-CNN. The defaults are torchvision's v1.
struct Options {
  int depth = 50;
  int first_level = 2;
  int64_t channels = 256;
  /// In canvas pixels, for each level from `first_level` to 6; the same number on each.
  std::vector<std::vector<float>> anchor_sizes{{32}, {64}, {128}, {256}, {512}};
  Quota anchors{256, 128};
  int64_t training_proposals = 2000;  ///< per level before NMS, and per image after it
  int64_t test_proposals = 1000;
  Quota rois{512, 128};
  double level_4_size = 224;  ///< RoIs from this size to double it read level 4
  int64_t head_width = 1024;
  double box_loss_weight = 1;
  int64_t mask_width = 0;   ///< of the mask head; 0 for none
  int64_t mask_rois = 128;  ///< the positive RoIs of an image that train it, at most
  Conventions conventions;
};

}  // namespace lanner::rcnn
