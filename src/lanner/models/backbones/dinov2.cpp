#include "lanner/models/backbones/dinov2.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "lanner/ops/resample.h"

namespace lanner {
namespace {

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

/// Resizing a patch and projecting it are both linear, so the resize goes into the weight.
Tensor kernel_for(const Tensor& kernel, int64_t side) {
  if (kernel.size(2) == side) return kernel;
  const Tensor unshrink = bicubic_matrix(side, kernel.size(2)).t();
  return resize(kernel, unshrink, unshrink);
}

Tensor resized_kernel(const Tensor& stored, const Parameter& parameter) {
  const bool fits = stored.dim() == 4 && stored.size(0) == Dinov2::width && stored.size(1) == 3 &&
                    stored.size(2) == stored.size(3) && stored.size(2) > 0;
  return fits ? kernel_for(stored, parameter.shape[2]) : Tensor();
}

int64_t grid_side(int64_t positions) { return std::lround(std::sqrt(std::max<int64_t>(positions - 1, 1))); }

/// The patches' part of a table of positions, as [1, rows, columns, width].
Tensor positions_for(const Tensor& table, int64_t rows, int64_t columns, bool antialiased) {
  const int64_t side = grid_side(table.size(1));
  const auto matrix = antialiased ? antialiased_bicubic_matrix : bicubic_matrix;
  Tensor grid = table.slice(1, 1).view({1, side, side, Dinov2::width});
  if (rows == side && columns == side) return grid;
  return resize(grid.movedim(-1, 1), matrix(side, rows), matrix(side, columns)).movedim(1, -1);
}

Tensor resized_positions(const Tensor& stored, const Parameter& parameter) {
  const int64_t theirs = stored.dim() == 3 ? grid_side(stored.size(1)) : 0;
  if (stored.sizes() != at::IntArrayRef{1, 1 + theirs * theirs, Dinov2::width}) return {};
  const int64_t side = grid_side(parameter.shape[1]);
  return at::cat({stored.narrow(1, 0, 1), positions_for(stored, side, side, true).flatten(1, 2)}, 1);
}

}  // namespace

Dinov2::Dinov2(Parameters& store, const Dinov2Options& options) : options_(options) {
  Dinov2Tensors tensors{store, options.trained_blocks == depth};
  class_token_ = tensors.add("embeddings.cls_token", {1, 1, width}, 0, 0.02);
  positions_ = tensors.add("embeddings.position_embeddings", {1, 1 + options.grid * options.grid, width}, 0, 0.02);
  patches_ = tensors.layer("embeddings.patch_embeddings.projection", {width, 3, options.patch, options.patch});
  positions_->resized_from = resized_positions;
  patches_.weight->resized_from = resized_kernel;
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
  const int64_t stride = options_.stride;
  const int64_t windows = options_.windows;
  const int64_t rows = images.canvas().height / stride;
  const int64_t columns = images.canvas().width / stride;
  const Conventions imagenet;
  const Tensor patches = scaled_pixels(images, {imagenet.mean, imagenet.deviation}, execution.kernels)
                             .movedim(1, -1)
                             .reshape({count * rows, stride, columns, 3 * stride})
                             .movedim(1, 2)
                             .reshape({count * rows * columns, -1});
  const Tensor weight = kernel_for(patches_.weight->value, stride).movedim(1, -1).flatten(1);
  const Tensor projected = linear(patches, {.weight = weight, .bias = patches_.bias->value}, execution.kernels);
  const Tensor placed = projected.view({count, rows, columns, width}) +
                        positions_for(positions_->value, rows, columns, options_.antialiased);
  const Tensor by_window = placed.view({count * windows, rows / windows, windows, -1})
                               .movedim(2, 1)
                               .reshape({count * windows * windows, -1, width});
  const Tensor first = class_token_->value + positions_->value.narrow(1, 0, 1);
  return at::cat({first.expand({by_window.size(0), 1, width}), by_window}, 1).view({count, -1, width});
}

Tensor Dinov2::as_map(const Tensor& tokens, Size canvas) const {
  const int64_t count = tokens.size(0);
  const int64_t windows = options_.windows;
  const int64_t rows = canvas.height / options_.stride;
  return tokens.view({count * windows * windows, -1, tokens.size(2)})
      .slice(1, 1)
      .view({count * windows, windows, rows / windows, -1})
      .movedim(1, 2)
      .reshape({count, rows, -1, tokens.size(2)});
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
                                 own.mlp_scale->value,
                                 index > 0 && index % 3 == 0 ? 1 : options_.windows * options_.windows};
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
          .file = {.name = "model.safetensors",
                   .sha256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
                   .repository = "facebook/dinov2-small",
                   .revision = "ed25f3a31f01632728cabb09d1542f84ab7b0056"},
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
