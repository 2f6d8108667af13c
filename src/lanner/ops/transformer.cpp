#include "lanner/ops/transformer.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "lanner/kernels/attention.h"
#include "lanner/kernels/transformer.h"
#include "lanner/ops/conv.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

Tensor plain_block(Tensor tokens, const TransformerBlock& block, const Execution& execution) {
  const auto apply = [&](const TransformerBlock::Layer& layer, const Tensor& rows) {
    return linear(rows, {.weight = layer.weight, .bias = layer.bias}, execution.kernels);
  };
  const auto normed_rows = [&](const TransformerBlock::Layer& norm) {
    return token_norm(tokens, norm).flatten(0, 1).to(scalar_type_of(execution.precision));
  };
  const auto add = [&](const Tensor& rows, const Tensor& scale) {
    tokens = tokens + rows.view(tokens.sizes()) * scale;
  };
  const Tensor rows = normed_rows(block.first_norm);
  const Tensor queries = apply(block.query, rows);
  const Tensor keys = apply(block.key, rows);
  const Tensor attended = attention(queries, keys, apply(block.value, rows), tokens.size(0) * block.windows,
                                    rows.size(1) / kernels::head_width, execution);
  add(apply(block.output, attended), block.attention_scale);
  add(apply(block.contract, at::gelu(apply(block.expand, normed_rows(block.second_norm)))), block.mlp_scale);
  return tokens;
}

Tensor host_blocks(const Tensor& tokens, std::span<const TransformerBlock> blocks) {
  const auto pointers = [](const TransformerBlock::Layer& layer) {
    return kernels::DenseLayer{floats_of(layer.weight), floats_of(layer.bias),
                               layer.bytes.defined() ? layer.bytes.const_data_ptr<int8_t>() : nullptr,
                               floats_of(layer.steps), floats_of(layer.row_sums)};
  };
  std::vector<kernels::BlockLayers> layers;
  for (const TransformerBlock& one : blocks) {
    layers.push_back({pointers(one.first_norm), pointers(one.query), pointers(one.key), pointers(one.value),
                      pointers(one.output), pointers(one.second_norm), pointers(one.expand), pointers(one.contract),
                      floats_of(one.attention_scale), floats_of(one.mlp_scale), one.windows});
  }
  const Tensor input = dense(tokens);
  Tensor output = at::empty_like(input);
  for (int64_t image = 0; image < input.size(0); ++image)
    kernels::run_blocks(layers, floats_of(input[image]), input.size(1), floats_of(output[image]));
  return output;
}

Tensor host_attention(const Tensor& queries, const Tensor& keys, const Tensor& values, int64_t sequences,
                      int64_t heads) {
  const std::array kept{dense(queries), dense(keys), dense(values)};
  const kernels::Attention attention{
      sequences,          queries.size(0) / sequences, heads, queries.size(1) / heads, floats_of(kept[0]),
      floats_of(kept[1]), floats_of(kept[2])};
  const Tensor output = at::empty_like(kept[0]);
  kernels::attend(attention, floats_of(output));
  return with_backward(output, {queries, keys, values}, [attention, kept](const Tensor& gradient) {
    RECORD_FUNCTION("lanner::attention backward", std::vector<c10::IValue>());
    std::vector gradients{at::empty_like(kept[0]), at::empty_like(kept[0]), at::empty_like(kept[0])};
    kernels::attend_backward(attention, floats_of(dense(gradient)), floats_of(gradients[0]), floats_of(gradients[1]),
                             floats_of(gradients[2]));
    return gradients;
  });
}

}  // namespace

TransformerBlock in_8_bits(TransformerBlock block) {
  for (auto* layer : {&block.query, &block.key, &block.value, &block.output, &block.expand, &block.contract}) {
    const Tensor weight = layer->weight.detach();
    layer->steps = weight.abs().amax(1).div_(kernels::greatest_byte_weight).add_(1e-20);
    const Tensor whole = (weight / layer->steps.unsqueeze(1)).round_();
    layer->bytes = whole.to(at::kChar);
    layer->row_sums = whole.sum(1) * layer->steps;
  }
  return block;
}

Tensor run_blocks(const Tensor& tokens, std::span<const TransformerBlock> blocks, const Execution& execution) {
  if (blocks.empty()) return tokens;
  const bool learns = wants_gradient(tokens) || wants_gradient(blocks.back().query.weight);
  if (uses_host_kernels(tokens, execution.kernels) && tokens.size(2) == kernels::token_width && !learns &&
      !execution.fixed_calls && execution.precision == Precision::fp32)
    return host_blocks(tokens, blocks);
  Tensor result = tokens;
  for (const TransformerBlock& block : blocks) {
    result = recomputed_if(
        learns && execution.recompute != Recompute::none,
        [block, execution](const Tensor& input) { return plain_block(input, block, execution); }, result);
  }
  return result;
}

Tensor attention(const Tensor& queries, const Tensor& keys, const Tensor& values, int64_t sequences, int64_t heads,
                 const Execution& execution) {
  const bool suits_kernels = queries.size(0) == keys.size(0) && queries.size(1) % (32 * heads) == 0;
  if (uses_host_kernels(queries, execution.kernels) && suits_kernels && !execution.fixed_calls)
    return as_one_op("lanner::attention", {}, [&] { return host_attention(queries, keys, values, sequences, heads); });
  const auto by_head = [&](const Tensor& rows) {
    return rows.view({sequences, -1, heads, rows.size(1) / heads}).movedim(2, 1);
  };
  const Tensor own_queries = by_head(queries);
  const Tensor own_keys = by_head(keys);
  return at::scaled_dot_product_attention(own_queries, own_keys, by_head(values))
      .movedim(1, 2)
      .reshape(queries.sizes());
}

Tensor token_norm(const Tensor& tokens, const TransformerBlock::Layer& norm, double epsilon) {
  return at::layer_norm(tokens.to(at::kFloat), tokens.size(-1), norm.weight, norm.bias, epsilon);
}

}  // namespace lanner
