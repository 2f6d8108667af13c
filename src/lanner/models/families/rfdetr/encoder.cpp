#include "lanner/models/families/rfdetr/encoder.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>
#include <fmt/format.h>

namespace lanner::rfdetr {
namespace {

constexpr int tap_count = 4;
constexpr int bottlenecks = 3;

}  // namespace

Encoder::Encoder(Parameters& store, const Variant& variant, SizeRule size)
    : backbone_(store, {.stride = variant.patch,
                        .trained_blocks = Dinov2::depth,
                        .patch = variant.patch,
                        .grid = size.rounded_up(size.long_side) / variant.patch,
                        .antialiased = true,
                        .windows = variant.windows}) {
  const auto add_unit = [&](const std::string& name, int64_t out, int64_t in, int64_t kernel) {
    units_.push_back({store.add({.name = "projector.0." + name + ".conv.weight",
                                 .shape = {out, in, kernel, kernel},
                                 .deviation = 1 / std::sqrt(3.0 * static_cast<double>(in * kernel * kernel))}),
                      add_layer_norm(store, "projector.0." + name + ".bn", out)});
  };
  add_unit("cv1", width, tap_count * Dinov2::width, 1);
  for (int i = 0; i < 2 * bottlenecks; ++i)
    add_unit(fmt::format("m.{}.cv{}", i / 2, i % 2 + 1), width / 2, width / 2, 3);
  add_unit("cv2", width, (2 + bottlenecks) * width / 2, 1);
  norm_ = add_layer_norm(store, "projector.1", width);
}

Tensor Encoder::Unit::operator()(const Tensor& map, const Execution& execution) const {
  const Tensor input = map.to(scalar_type_of(execution.precision)).movedim(-1, 1);
  return at::silu(
      normalised(conv2d(input, {.weight = weight->value}, 1, execution.kernels).movedim(1, -1), norm, 1e-6));
}

Tensor Encoder::operator()(const ImageBatch& images, const Execution& execution) const {
  constexpr int blocks = Dinov2::depth / tap_count;
  Tensor tokens = backbone_.embed(images, execution);
  std::vector<Tensor> taps;
  for (int first = 0; first < Dinov2::depth; first += blocks) {
    tokens = backbone_.through(tokens, first, first + blocks, execution);
    taps.push_back(backbone_.final_norm(tokens));
  }
  std::vector<Tensor> parts =
      units_.front()(backbone_.as_map(at::cat(taps, 2), images.canvas()), execution).split(width / 2, 3);
  for (int i = 1; i <= 2 * bottlenecks; i += 2)
    parts.push_back(units_[i + 1](units_[i](parts.back(), execution), execution));
  return normalised(units_.back()(at::cat(parts, 3), execution), norm_, 1e-6);
}

}  // namespace lanner::rfdetr
