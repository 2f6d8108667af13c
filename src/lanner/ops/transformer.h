#pragma once

#include <span>

#include "lanner/kernels/vector/simd_kernels.h"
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
  int64_t windows = 1;  ///< an image's tokens are so many runs of one length, and each attends to its own
};

/// The block with each row of its weights also rounded to bytes. The host's kernels then round each token to bytes
/// too, and multiply those, and attend in 16-bit integers, which needs kernels::has_byte_products. The plain form takes
/// no notice.
TransformerBlock in_8_bits(TransformerBlock block);

/// tokens: float [N, count, width].
Tensor run_blocks(const Tensor& tokens, std::span<const TransformerBlock> blocks, const Execution& execution);

/// Scaled dot-product attention within each of `sequences` runs of rows. Each tensor is [rows, heads x channels].
Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, int64_t sequences, int64_t heads,
                 const Execution& execution);

/// LayerNorm over the last axis, in fp32. The layer may be empty.
Tensor token_norm(const Tensor& tokens, const TransformerBlock::Layer& norm = {},
                  double epsilon = kernels::layer_norm_epsilon);

}  // namespace lanner
