#pragma once

#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// The sampling of deformable attention. Each head of each query adds up bilinear samples of its own channels of a map,
/// which is zero outside its cells. The plain form is made of gathers, which every device and ONNX opset has.
/// map: [N, H, W, C]; places: [N, Q, heads, points, 2], x and y as shares of the map's sides;
/// weights: [N, Q, heads, points]. Gives float [N x Q, C].
Tensor sample_map(const Tensor& map, const Tensor& places, const Tensor& weights, const Execution& execution);

}  // namespace lanner
