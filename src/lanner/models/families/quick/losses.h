#pragma once

#include "lanner/models/families/quick/network.h"
#include "lanner/models/families/quick/point_head.h"

namespace lanner::quick {

/// What looks at boxes again. A model has any of them.
struct BoxHeads {
  std::optional<Refiner> refiner;
  std::optional<MaskHead> masks;
  std::optional<PointHead> points;
};

/// Every term, and their divisor: the sum of the positives' qualities. boxes: [N, cells, 4], as the cells predict
/// them. Where objects cross, it waits once for the device, since cells are then assigned on the host.
std::vector<LossTerm> losses_of(const DenseOutputs& outputs, const Tensor& boxes,
                                std::span<const QuickTargets* const> targets, const BoxHeads& heads,
                                const Execution& execution);

/// unlikeness: [N, cells of stride 16], from a teacher's features. The targets count their objects.
Tensor teaching_loss(const Tensor& unlikeness, std::span<const QuickTargets* const> targets);

}  // namespace lanner::quick
