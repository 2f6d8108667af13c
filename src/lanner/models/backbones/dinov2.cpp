#include "lanner/models/backbones/dinov2.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "lanner/ops/resample.h"

namespace lanner {
namespace {

constexpr int64_t stored_patch = 14;
constexpr int64_t stored_grid = 37;

/// Declares tensors under the names that the published file has.
struct Dinov2Tensors {
  Parameters& store;
  bool trained;

  Parameter* add(const std::string& name, std::vector<int64_t> shape, double mean, double deviation = 0) const {
    const bool decays = name.ends_with("weight") && shape.size() > 1;
    return store.add({.name = "backbone." + name,
                      .shape = std::move(shape),
                      .role = !trained ? Role::frozen
                              : decays ? Role::decayed
                                       : Role::undecayed,
                      .mean = mean,
                      .deviation = deviation});
  }
  Layer layer(const std::string& name, const std::vector<int64_t>& shape) const {
    return {add(name + ".weight", shape, 0, 0.02), add(name + ".bias", {shape[0]}, 0)};
  }
  Layer norm(const std::string& name) const {
    return {add(name + ".weight", {Dinov2::width}, 1), add(name + ".bias", {Dinov2::width}, 0)};
  }
};

TransformerBlock::Layer tensors_of(const Layer& layer) { return {layer.weight->value, layer.bias->value}; }

}  // namespace

Dinov2::Dinov2(Parameters& store, const Dinov2Options& options) : stride_(options.stride) {
  Dinov2Tensors tensors{store, options.trained_blocks == depth};
  class_token_ = tensors.add("embeddings.cls_token", {1, 1, width}, 0, 0.02);
  positions_ = tensors.add("embeddings.position_embeddings", {1, 1 + stored_grid * stored_grid, width}, 0, 0.02);
  patches_ = tensors.layer("embeddings.patch_embeddings.projection", {width, 3, stored_patch, stored_patch});
  for (int index = 0; index < depth; ++index) {
    tensors.trained = index >= depth - options.trained_blocks;
    const auto name = [&](const char* part) { return fmt::format("encoder.layer.{}.{}", index, part); };
    const auto square = [&](const char* part) { return tensors.layer(name(part), {width, width}); };
    blocks_.push_back(
        {{tensors.norm(name("norm1")), square("attention.attention.query"), square("attention.attention.key"),
          square("attention.attention.value"), square("attention.output.dense"), tensors.norm(name("norm2")),
          tensors.layer(name("mlp.fc1"), {4 * width, width}), tensors.layer(name("mlp.fc2"), {width, 4 * width})},
         tensors.add(name("layer_scale1.lambda1"), {width}, 1),
         tensors.add(name("layer_scale2.lambda1"), {width}, 1)});
  }
  final_norm_ = tensors.norm("layernorm");
}

Tensor Dinov2::embed(const ImageBatch& images, const Execution& execution) const {
  const int64_t count = images.pixels.size(0);
  const int64_t rows = images.canvas().height / stride_;
  const int64_t columns = images.canvas().width / stride_;
  const Conventions imagenet;
  const Tensor patches = scaled_pixels(images, {imagenet.mean, imagenet.deviation}, execution.kernels)
                             .movedim(1, -1)
                             .reshape({count * rows, stride_, columns, 3 * stride_})
                             .movedim(1, 2)
                             .reshape({count * rows * columns, -1});
  // Resizing a patch and projecting it are both linear, so the resize goes into the weight.
  const Tensor unshrink = bicubic_matrix(stride_, stored_patch).t();
  const Tensor weight = resize(patches_.weight->value, unshrink, unshrink).movedim(1, -1).flatten(1);
  const Tensor projected = linear(patches, {.weight = weight, .bias = patches_.bias->value}, execution.kernels);

  const auto table = positions_->value.split_with_sizes({1, stored_grid * stored_grid}, 1);
  const Tensor places = resize(table[1].view({1, stored_grid, stored_grid, width}).movedim(-1, 1),
                               bicubic_matrix(stored_grid, rows), bicubic_matrix(stored_grid, columns));
  return at::cat({(class_token_->value + table[0]).expand({count, 1, width}),
                  projected.view({count, -1, width}) + places.movedim(1, -1).flatten(1, 2)},
                 1);
}

Tensor Dinov2::through(const Tensor& tokens, int first, int end, const Execution& execution, bool int8) const {
  std::vector<TransformerBlock> blocks;
  for (int index = first; index < end; ++index) {
    const Block& own = blocks_[index];
    const auto layer = [&](size_t place) { return tensors_of(own.layers[place]); };
    const TransformerBlock block{layer(0),
                                 layer(1),
                                 layer(2),
                                 layer(3),
                                 layer(4),
                                 layer(5),
                                 layer(6),
                                 layer(7),
                                 own.attention_scale->value,
                                 own.mlp_scale->value};
    if (int8 && !rounded_[index]) rounded_[index] = in_8_bits(block);
    blocks.push_back(int8 ? *rounded_[index] : block);
  }
  return run_blocks(tokens, blocks, execution);
}

Tensor Dinov2::final_norm(const Tensor& tokens) const { return token_norm(tokens, tensors_of(final_norm_)); }

PublishedWeights dinov2_weights() {
  return {.name = "dinov2",
          .title = "DINOv2",
          .origin = "Meta's",
          .licence = "Apache-2.0",
          .file = {.name = "model.safetensors", .repository = "facebook/dinov2-small"},
          .backbone_only = true};
}

KeyScheme dinov2_scheme() {
  return {.name = "transformers",
          .markers = {"embeddings.cls_token", "encoder.layer.0.layer_scale1.lambda1"},
          .renames = {{"^", "^backbone."}},
          .spares = {"mask_token"},
          .backbone_prefix = "backbone."};
}

}  // namespace lanner
