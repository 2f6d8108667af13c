#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "lanner/geometry/box.h"
#include "lanner/models/description.h"
#include "lanner/models/detector.h"
#include "lanner/runtime/tensor.h"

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

/// The anchors of one level, numbered by (y, x, shape).
struct AnchorGrid {
  Size cells;
  Size stride;
  std::vector<Box> shapes;  ///< of the first cell
  int64_t first = 0;        ///< the number of its first anchor among those of all levels

  int64_t count() const { return int64_t{cells.width} * cells.height * std::ssize(shapes); }
  Box anchor(int x, int y, size_t shape) const {
    const auto dx = static_cast<float>(x * stride.width);
    const auto dy = static_cast<float>(y * stride.height);
    return {shapes[shape].x1 + dx, shapes[shape].y1 + dy, shapes[shape].x2 + dx, shapes[shape].y2 + dy};
  }
  Box anchor(int64_t index) const {
    const int64_t cell = index / std::ssize(shapes);
    return anchor(static_cast<int>(cell % cells.width), static_cast<int>(cell / cells.width), index % shapes.size());
  }
};

/// Anchors at each cell: every size at three aspect ratios.
int64_t anchors_per_cell(const Options& options);

std::vector<AnchorGrid> anchor_grids(const Options& options, Size canvas);

using Deltas = std::array<float, 4>;

/// A box relative to another: the centre's offset in sides, and the logarithm of the sides' ratio, each weighted.
struct BoxCoder {
  float centre_weight = 1;
  float size_weight = 1;

  /// Both boxes have positive area.
  Deltas encode(const Box& box, const Box& reference) const;
  /// The same for tensors [N, M, 4].
  Tensor encode(const Tensor& boxes, const Tensor& references) const;
  /// deltas, references: [N, M, 4]; extents: [N, 2]. Gives boxes clipped to each image's extent.
  Tensor decode(const Tensor& deltas, const Tensor& references, const Tensor& extents) const;
};

/// The sum over rows of weight x smooth-L1. deltas: [M, 4]; `targets` and `weights` have M entries.
Tensor regression_loss(const Tensor& deltas, const std::vector<Deltas>& targets, const std::vector<float>& weights);
Tensor regression_loss(const Tensor& deltas, const Tensor& targets, const Tensor& weights);

constexpr BoxCoder anchor_coder{1, 1};
constexpr BoxCoder roi_coder{10, 5};

/// An anchor or RoI that a loss looks at.
struct Example {
  int64_t id = 0;  ///< the anchor's number; for an RoI, that of the anchor it came from
  Box box;
  int label = 0;  ///< 0 for background, else 1 + the class index
  Deltas target{};
  int object = -1;  ///< into the scene, for a positive
};

struct RcnnTargets : Targets {
  Scene scene;
  std::vector<Example> anchors;  ///< in the order of their ids
};

/// Matches anchors to objects and draws the quota. Each object visits only the anchors that it touches, and memory
/// does not grow with anchors x objects.
std::vector<Example> sample_anchors(const std::vector<AnchorGrid>& grids, const Scene& scene, Quota quota);

/// Adds the objects' own boxes to `proposals`, of which `id` and `box` are set, then matches and draws the quota.
/// The draw is keyed by id, so two proposals that swap rank through rounding do not change it.
std::vector<Example> sample_rois(std::vector<Example> proposals, const Scene& scene, Quota quota);

}  // namespace lanner::rcnn
