#include "lanner/outlining/mask_decoder.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <fmt/format.h>

#include <numbers>

#include "lanner/ops/transformer.h"

namespace lanner {
namespace {

constexpr int64_t mask_channels = 32;

const Parameter* add_tokens(Parameters& store, const std::string& name, int64_t count) {
  return store.add({.name = name + ".weight", .shape = {count, MaskDecoder::width}, .deviation = 1});
}

Layer add_upscale(Parameters& store, const std::string& name, int64_t in, int64_t out) {
  const Layer layer = add_layer(store, name, {in, out, 2, 2});
  layer.bias->shape = {out};
  return layer;
}

std::array<Layer, 3> add_perceptron(Parameters& store, const std::string& name, int64_t out) {
  constexpr int64_t width = MaskDecoder::width;
  return {add_layer(store, name + ".proj_in", {width, width}), add_layer(store, name + ".layers.0", {width, width}),
          add_layer(store, name + ".proj_out", {out, width})};
}

Tensor through_perceptron(const std::array<Layer, 3>& layers, const Tensor& rows, Kernels kernels) {
  const Tensor hidden = linear(linear(rows, layers[0].with_relu(), kernels), layers[1].with_relu(), kernels);
  return linear(hidden, layers[2].plain(), kernels);
}

Tensor layer_normed(const Tensor& rows, const Layer& norm, double epsilon = 1e-5) {
  return token_norm(rows, {norm.weight->value, norm.bias->value}, epsilon);
}

Fused added_to(const Tensor& residual, const Layer& layer) {
  return {.weight = layer.weight->value, .bias = layer.bias->value, .residual = residual};
}

}  // namespace

MaskDecoder::Attention::Attention(Parameters& store, const std::string& name, int64_t inner_width)
    : query(add_layer(store, name + ".q_proj", {inner_width, width})),
      key(add_layer(store, name + ".k_proj", {inner_width, width})),
      value(add_layer(store, name + ".v_proj", {inner_width, width})),
      output(add_layer(store, name + ".o_proj", {width, inner_width})) {}

Tensor MaskDecoder::Attention::operator()(const Tensor& queries, const Tensor& keys, const Tensor& values,
                                          const Tensor& residual, const Execution& execution) const {
  constexpr int64_t heads = 8;
  const Kernels kernels = execution.kernels;
  const Tensor attended = attention(linear(queries, query.plain(), kernels), linear(keys, key.plain(), kernels),
                                    linear(values, value.plain(), kernels), 1, heads, execution);
  return linear(attended, added_to(residual, output), kernels);
}

MaskDecoder::MaskDecoder(Parameters& store)
    : frequencies_(
          store.add({.name = "shared_image_embedding.positional_embedding", .shape = {2, width / 2}, .deviation = 1})),
      kinds_(add_tokens(store, "prompt_encoder.point_embed", 4)),
      no_point_(add_tokens(store, "prompt_encoder.not_a_point_embed", 1)),
      no_mask_(add_tokens(store, "prompt_encoder.no_mask_embed", 1)),
      output_tokens_{add_tokens(store, "mask_decoder.obj_score_token", 1),
                     add_tokens(store, "mask_decoder.iou_token", 1), add_tokens(store, "mask_decoder.mask_tokens", 4)},
      last_attention_(store, "mask_decoder.transformer.final_attn_token_to_image", width / 2),
      last_norm_(add_layer_norm(store, "mask_decoder.transformer.layer_norm_final_attn", width)),
      first_upscale_(add_upscale(store, "mask_decoder.upscale_conv1", width, 2 * mask_channels)),
      upscale_norm_(add_layer_norm(store, "mask_decoder.upscale_layer_norm", 2 * mask_channels)),
      second_upscale_(add_upscale(store, "mask_decoder.upscale_conv2", 2 * mask_channels, mask_channels)),
      quality_head_(add_perceptron(store, "mask_decoder.iou_prediction_head", 4)) {
  for (int index = 0; index < 2; ++index) {
    const std::string name = fmt::format("mask_decoder.transformer.layers.{}.", index);
    const auto norm = [&](int number) {
      return add_layer_norm(store, fmt::format("{}layer_norm{}", name, number), width);
    };
    blocks_.push_back({.among_tokens = {store, name + "self_attn", width},
                       .to_picture = {store, name + "cross_attn_token_to_image", width / 2},
                       .to_tokens = {store, name + "cross_attn_image_to_token", width / 2},
                       .expand = add_layer(store, name + "mlp.proj_in", {8 * width, width}),
                       .contract = add_layer(store, name + "mlp.proj_out", {width, 8 * width}),
                       .norms = {norm(1), norm(2), norm(3), norm(4)}});
  }
  for (size_t i = 0; i < mask_heads_.size(); ++i)
    mask_heads_[i] = add_perceptron(store, fmt::format("mask_decoder.output_hypernetworks_mlps.{}", i), mask_channels);
}

Tensor MaskDecoder::code_of(const std::vector<float>& places) const {
  const Tensor& frequencies = frequencies_->value;
  const Tensor angles =
      (upload(places, frequencies.device(), {-1, 2}) * 2 - 1).mm(frequencies) * (2 * std::numbers::pi);
  return at::cat({angles.sin(), angles.cos()}, 1);
}

Tensor MaskDecoder::positions(int64_t rows, int64_t columns) const {
  const auto centre = [](int64_t cell, int64_t cells) {
    return (static_cast<float>(cell) + 0.5F) / static_cast<float>(cells);
  };
  std::vector<float> places;
  for (int64_t cell = 0; cell < rows * columns; ++cell)
    places.insert(places.end(), {centre(cell % columns, columns), centre(cell / columns, rows)});
  return code_of(places);
}

Tensor MaskDecoder::tokens_of(std::span<const PromptPoint> prompt) const {
  std::vector<float> places;
  std::vector<int64_t> kinds;
  for (const auto& [place, kind] : prompt) {
    places.insert(places.end(), {static_cast<float>(place.x), static_cast<float>(place.y)});
    kinds.push_back(static_cast<int64_t>(kind));
  }
  const Tensor points = code_of(places) + kinds_->value.index_select(0, upload(kinds, kinds_->value.device()));
  return at::cat(
      {output_tokens_[0]->value, output_tokens_[1]->value, output_tokens_[2]->value, points, no_point_->value});
}

Tensor MaskDecoder::upscaled(const Tensor& cells, const PictureFeatures& picture, Kernels kernels) const {
  const Tensor coarse = cells.view({1, picture.coarse.size(2), picture.coarse.size(3), width}).movedim(-1, 1);
  const Tensor sum = transposed_conv2d(coarse, first_upscale_.plain(), kernels).add_(picture.middle);
  Tensor middle = layer_normed(sum.movedim(1, -1), upscale_norm_, 1e-6);
  Tensor fine = transposed_conv2d(at::gelu_(middle).movedim(-1, 1), second_upscale_.plain(), kernels)
                    .add_(picture.fine)
                    .movedim(1, -1)
                    .reshape({-1, mask_channels});
  return at::gelu_(fine);
}

MaskCandidates MaskDecoder::operator()(const PictureFeatures& picture, std::span<const PromptPoint> prompt,
                                       const Execution& execution) const {
  const Kernels kernels = execution.kernels;
  const Tensor asked = tokens_of(prompt);  // the tokens' start also serves as the code of their places
  Tensor tokens = asked;
  Tensor cells = picture.coarse.movedim(1, -1).reshape({-1, width}) + no_mask_->value;
  for (const Block& block : blocks_) {
    const bool is_first = &block == blocks_.data();
    const Tensor placed = is_first ? tokens : tokens + asked;
    tokens = layer_normed(block.among_tokens(placed, placed, tokens, is_first ? Tensor() : tokens, execution),
                          block.norms[0]);
    const Tensor placed_cells = cells + picture.positions;
    tokens = layer_normed(block.to_picture(tokens + asked, placed_cells, cells, tokens, execution), block.norms[1]);
    const Tensor hidden = linear(tokens, block.expand.with_relu(), kernels);
    tokens = layer_normed(linear(hidden, added_to(tokens, block.contract), kernels), block.norms[2]);
    cells = layer_normed(block.to_tokens(placed_cells, tokens + asked, tokens, cells, execution), block.norms[3]);
  }
  tokens =
      layer_normed(last_attention_(tokens + asked, cells + picture.positions, cells, tokens, execution), last_norm_);

  std::vector<Tensor> filters;
  for (const Perceptron& head : mask_heads_)
    filters.push_back(through_perceptron(head, tokens.narrow(0, 2 + std::ssize(filters), 1), kernels));
  const Tensor logits = linear(upscaled(cells, picture, kernels), {.weight = at::cat(filters)}, kernels);
  return {logits.t().reshape({-1, picture.fine.size(2), picture.fine.size(3)}),
          through_perceptron(quality_head_, tokens.narrow(0, 1, 1), kernels)[0].sigmoid()};
}

}  // namespace lanner
