#pragma once

#include <span>

#include "lanner/ops/execution.h"
#include "lanner/runtime/tensor.h"

namespace lanner {

/// One block of a vision transformer, with heads of 64 channels.
struct TransformerBlock {
  /// A fully connected layer, or a LayerNorm's gain and shift.
  struct Layer {
    Tensor weight;
    Tensor bias;
    Tensor bytes;  ///< these three are defined by `in_8_bits`
    Tensor steps;
    Tensor row_sums;
  };
  Layer first_norm, query, key, value, output, second_norm, expand, contract;
  Tensor attention_scale;  ///< LayerScale, [width]
  Tensor mlp_scale;
};

/// The block with each row of its weights also rounded to bytes. The host's kernels then round each token to bytes
/// too, and multiply those, which needs kernels::has_byte_products. The plain form takes no notice.
TransformerBlock in_8_bits(TransformerBlock block);

/// tokens: float [N, count, width]. Each image attends to all of its own.
Tensor run_blocks(const Tensor& tokens, std::span<const TransformerBlock> blocks, const Execution& execution);

/// LayerNorm over the last axis, with the blocks' epsilon. The layer may be empty.
Tensor token_norm(const Tensor& tokens, const TransformerBlock::Layer& norm = {});

}  // namespace lanner
