#include "lanner/outlining/hiera.h"

#include <ATen/ops/gelu.h>
#include <ATen/ops/maximum.h>
#include <fmt/format.h>

#include "lanner/kernels/parallel.h"
#include "lanner/ops/resample.h"
#include "lanner/ops/transformer.h"

namespace lanner {
namespace {

constexpr int64_t hiera_head_width = 96;

/// The greatest of each 2x2 cells.
Tensor pooled(const Tensor& map) {
  const Tensor lines = map.unflatten(0, {-1, 2});
  const Tensor pairs = at::maximum(lines.select(1, 0), lines.select(1, 1)).unflatten(1, {-1, 2});
  return at::maximum(pairs.select(2, 0), pairs.select(2, 1));
}

/// A map's cells as rows, window by window. Where windows overhang it, they hold `padding`.
Tensor in_windows(Tensor map, int64_t side, const Tensor& padding) {
  if (side == 0) return map.flatten(0, 1);
  const int64_t rows = kernels::round_up(map.size(0), side);
  const int64_t columns = kernels::round_up(map.size(1), side);
  if (rows != map.size(0) || columns != map.size(1)) {
    const Tensor padded = padding.expand({rows, columns, -1}).contiguous();
    padded.narrow(0, 0, map.size(0)).narrow(1, 0, map.size(1)).copy_(map);
    map = padded;
  }
  return map.view({rows / side, side, columns / side, -1}).transpose(1, 2).reshape({rows * columns, -1});
}

/// The other way: rows in the order of a map of this size.
Tensor from_windows(const Tensor& cells, int64_t side, int64_t rows, int64_t columns) {
  if (side == 0) return cells;
  const int64_t across = kernels::divide_up(columns, side);
  return cells.view({-1, across, side, side * cells.size(1)})
      .transpose(1, 2)
      .reshape({-1, across * side, cells.size(1)})
      .narrow(0, 0, rows)
      .narrow(1, 0, columns)
      .reshape({rows * columns, -1});
}

}  // namespace

Hiera::Hiera(Parameters& store, const std::string& name)
    : patches_(add_layer(store, name + ".patch_embed.projection", {widths[0], 3, 7, 7})),
      background_(store.add({.name = name + ".pos_embed", .shape = {1, widths[0], 7, 7}, .deviation = 0.02})),
      in_window_(store.add({.name = name + ".pos_embed_window", .shape = {1, widths[0], 8, 8}, .deviation = 0.02})) {
  // A stage's first block still has the windows of the stage before it.
  const std::array<std::vector<int64_t>, 4> windows{{{8}, {8, 4}, {4, 14, 0, 14, 0, 14, 0}, {14, 7}}};
  int index = 0;
  int64_t in = widths[0];
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    for (const int64_t out = widths[stage]; const int64_t window : windows[stage]) {
      const auto part = [&](const char* own) { return fmt::format("{}.blocks.{}.{}", name, index, own); };
      stages_[stage].push_back({.window = window,
                                .first_norm = add_layer_norm(store, part("layer_norm1"), in),
                                .projections = add_layer(store, part("attn.qkv"), {3 * out, in}),
                                .output = add_layer(store, part("attn.proj"), {out, out}),
                                .second_norm = add_layer_norm(store, part("layer_norm2"), out),
                                .expand = add_layer(store, part("mlp.proj_in"), {4 * out, out}),
                                .contract = add_layer(store, part("mlp.proj_out"), {out, 4 * out}),
                                .shortcut = in == out ? Layer() : add_layer(store, part("proj"), {out, in})});
      in = out;
      ++index;
    }
  }
}

Tensor Hiera::positions(int64_t rows, int64_t columns) const {
  const Tensor& background = background_->value;
  const Tensor tile = in_window_->value[0].movedim(0, -1);
  const int64_t side = tile.size(0);
  const Tensor map =
      resize(background, bicubic_matrix(background.size(2), rows), bicubic_matrix(background.size(3), columns));
  map[0].movedim(0, -1).view({rows / side, side, columns / side, side, -1}).add_(tile.unsqueeze(1));
  return map;
}

Tensor Hiera::run(const Block& block, const Tensor& map, const Execution& execution) {
  const auto apply = [&](const Layer& layer, const Tensor& rows, const Tensor& residual = {}) {
    return linear(rows, {.weight = layer.weight->value, .bias = layer.bias->value, .residual = residual},
                  execution.kernels);
  };
  const auto normed = [](const Layer& norm, const Tensor& rows) {
    return token_norm(rows, {norm.weight->value, norm.bias->value});
  };
  const bool halves = block.shortcut.weight != nullptr;
  const int64_t width = block.output.weight->shape[0];
  const Tensor input = normed(block.first_norm, map.flatten(0, 1));
  const auto as_map = [&](const Tensor& rows) { return rows.view({map.size(0), map.size(1), width}); };
  // The model pads with zeros before it projects. Padding with the bias afterwards is the same, for less work.
  const auto projected = [&](int64_t part, bool pools) {
    const Tensor weight = block.projections.weight->value.narrow(0, part * width, width);
    const Tensor bias = block.projections.bias->value.narrow(0, part * width, width);
    const Tensor whole = as_map(linear(input, {.weight = weight, .bias = bias}, execution.kernels));
    return pools ? in_windows(pooled(whole), block.window / 2, bias) : in_windows(whole, block.window, bias);
  };
  const Tensor keys = projected(1, false);
  const int64_t windows = block.window == 0 ? 1 : keys.size(0) / (block.window * block.window);
  const Tensor attended =
      attention(projected(0, halves), keys, projected(2, false), windows, width / hiera_head_width, execution);
  const Tensor shortcut = halves ? pooled(as_map(apply(block.shortcut, input))) : map;
  const Tensor tokens =
      apply(block.output, from_windows(attended, block.window / (halves ? 2 : 1), shortcut.size(0), shortcut.size(1)),
            shortcut.flatten(0, 1));
  Tensor hidden = apply(block.expand, normed(block.second_norm, tokens));
  return apply(block.contract, at::gelu_(hidden), tokens).view(shortcut.sizes());
}

std::array<Tensor, 4> Hiera::operator()(const Tensor& image, const Execution& execution) const {
  constexpr int64_t band_values = 400'000;
  Fused first = patches_.plain();
  first.residual = positions(image.size(2) / 4, image.size(3) / 4);
  Tensor map = conv2d(image, first, 4, execution.kernels)[0].movedim(0, -1).contiguous();
  first.residual.reset();
  std::array<Tensor, 4> maps;
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    for (const Block& block : stages_[stage]) {
      // Windows do not meet within a block, so it takes a band of them at a time, which stays in the host's caches.
      const int64_t rows = map.size(0);
      const int64_t band = block.window == 0 || !map.is_cpu()
                               ? rows
                               : kernels::round_up(kernels::divide_up(band_values, map[0].numel()), block.window);
      const int64_t step = block.shortcut.weight != nullptr ? 2 : 1;
      const Tensor next = step == 1 ? map : at::empty({rows / 2, map.size(1) / 2, widths[stage]}, map.options());
      for (int64_t top = 0; top < rows; top += band)
        next.slice(0, top / step, (top + band) / step).copy_(run(block, map.slice(0, top, top + band), execution));
      map = next;
    }
    maps[stage] = map;
  }
  return maps;
}

}  // namespace lanner
