#pragma once

#include "lanner/models/families/rcnn/rpn.h"

// The second stage's draws and targets with fixed shapes, so that a step never waits for its device. They are those of
// sample_rois and add_resampled, which are quicker on a CPU.

namespace lanner::rcnn {

/// Each image's quota of RoIs, positives first. Every tensor is [N, quota, ...], and zero in rows that are not used.
struct SampledRois {
  Tensor boxes;
  Tensor labels;  ///< int64: 0 for background, else 1 + the class index
  Tensor deltas;  ///< that a positive should give
  Tensor weights;
  Tensor ids;      ///< int64, as in Example
  Tensor objects;  ///< int64: a positive's index in its scene
};

SampledRois sample_rois(const Proposals& proposals, std::span<const RcnnTargets* const> targets, Quota quota);

/// What sample_rois gave on the host, in that form, but without `ids` and `objects`.
SampledRois upload_rois(const std::vector<std::vector<Example>>& images, int64_t quota, Device device);

/// The positives that train the mask head.
struct MaskRois {
  Tensor boxes;    ///< [N, count, 4]
  Tensor labels;   ///< int64 [N x count]
  Tensor maps;     ///< [N x count, side, side]: the object's share of each cell
  Tensor weights;  ///< [N x count], which add up to 1 in each image that has any
};

MaskRois draw_mask_rois(const SampledRois& rois, std::span<const RcnnTargets* const> targets, const Options& options,
                        int64_t side);

}  // namespace lanner::rcnn
