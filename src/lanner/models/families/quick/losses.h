#pragma once

#include "lanner/models/families/quick/network.h"
#include "lanner/models/families/quick/targets.h"

namespace lanner::quick {

/// Every term, and their divisor: the sum of the positives' qualities. boxes: [N, cells, 4], as the cells predict
/// them. `refiner` and `mask_head` may be null. It waits once for the device, since cells are assigned on the host.
std::vector<LossTerm> losses_of(const DenseOutputs& outputs, const Tensor& boxes,
                                std::span<const QuickTargets* const> targets, const Refiner* refiner,
                                const MaskHead* mask_head, Kernels kernels);

/// unlikeness: [N, cells of stride 16], from a teacher's features. The targets count their objects.
Tensor teaching_loss(const Tensor& unlikeness, std::span<const QuickTargets* const> targets);

}  // namespace lanner::quick
