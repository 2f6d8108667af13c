#include "lanner/models/families/quick/encoder.h"

#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>

namespace lanner::quick {

Encoder::Encoder(Parameters& store, int trained_blocks)
    : trained_blocks_(trained_blocks), backbone_(store, {stride, trained_blocks}) {
  TORCH_CHECK(trained_blocks <= most_trained_blocks);
}

Tensor Encoder::encode(const ImageBatch& images, const Execution& execution, bool int8) const {
  const at::NoGradGuard no_gradient;
  Tensor tokens = backbone_.embed(images, execution);
  std::vector<Tensor> parts;
  int done = 0;
  for (const int end : {6, 9, Dinov2::depth - trained_blocks_}) {
    tokens = backbone_.through(tokens, std::exchange(done, end), end, execution, int8);
    parts.push_back((parts.size() == 2 && trained_blocks_ > 0 ? tokens : token_norm(tokens)).slice(1, 1));
  }
  if (trained_blocks_ > 0) parts.push_back(tokens.narrow(1, 0, 1).expand_as(parts[0]));
  const Size canvas = images.canvas();
  const Tensor features = at::cat(parts, 2).view({-1, canvas.height / stride, canvas.width / stride, channels()});
  return execution.fixed_calls ? features : features.to(at::kHalf);
}

Tensor Encoder::taps_from(const Tensor& features, const Execution& execution) const {
  Tensor values = features.to(at::kFloat);
  if (trained_blocks_ == 0) return values;
  const auto parts = values.flatten(1, 2).split(Dinov2::width, 2);
  const Tensor last = backbone_.through(at::cat({parts[3].narrow(1, 0, 1), parts[2]}, 1),
                                        Dinov2::depth - trained_blocks_, Dinov2::depth, execution);
  return at::cat({parts[0], parts[1], token_norm(last).slice(1, 1)}, 2).unflatten(1, features.sizes().slice(1, 2));
}

Tensor Encoder::tokens(const ImageBatch& images, const Execution& execution, const Tensor& gains) const {
  const Tensor taps =
      taps_from(images.features.defined() ? images.features : encode(images, execution, images.in_8_bits), execution);
  if (gains.defined()) taps.mul_(gains.view({-1, 1, 1, tap_channels}));
  return taps.movedim(-1, 1).to(scalar_type_of(execution.precision));
}

}  // namespace lanner::quick
