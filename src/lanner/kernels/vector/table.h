#pragma once

#include "lanner/kernels/vector/channelwise.h"
#include "lanner/kernels/vector/depthwise.h"
#include "lanner/kernels/vector/multiply.h"
#include "lanner/kernels/vector/pooling.h"
#include "lanner/kernels/vector/staging.h"
#include "lanner/kernels/vector/transformer.h"
#include "lanner/kernels/vector/transforms.h"

namespace lanner::kernels::LANNER_VECTOR_SET {

constexpr SimdKernels table(const char* name) {
  return {.name = name,
          .panel = panel,
          .multiply = multiply,
          .pack_row = pack_row,
          .transpose = transpose,
          .transform_input = transform_tile<Bt>,
          .transform_output = transform_output,
          .transform_output_gradient = transform_tile<A>,
          .transform_weights = transform_weights,
          .add_weight_gradient = add_weight_gradient,
          .gather_taps = gather_taps,
          .scatter_taps = scatter_taps,
          .tile_maximum = tile_maximum,
          .mix = mix,
          .add_products = add_products,
          .stage = stage,
          .add_gated_sums = add_gated_sums,
          .depthwise_forward = depthwise_forward,
          .depthwise_backward = depthwise_backward,
          .softmax = softmax,
          .softmax_backward = softmax_backward,
          .begin_block = begin_block,
          .end_block = end_block};
}

}  // namespace lanner::kernels::LANNER_VECTOR_SET
