#include "lanner/models/families/yolov6/blocks.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/eye.h>
#include <fmt/format.h>

#include "lanner/ops/gradient.h"

namespace lanner::yolov6 {
namespace {

constexpr double norm_epsilon = 1e-3;

BatchNormConv conv_under(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t kernel,
                         int64_t stride) {
  const double deviation = 1 / std::sqrt(3 * static_cast<double>(in * kernel * kernel));
  return {store,
          {.conv_name = name + ".conv",
           .norm_name = name + ".bn",
           .in = in,
           .out = out,
           .kernel = kernel,
           .stride = stride,
           .deviation = deviation},
          norm_epsilon};
}

}  // namespace

BatchNormConv add_conv(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t kernel,
                       int64_t stride) {
  return conv_under(store, name + ".block", in, out, kernel, stride);
}

Rep::Rep(Parameters& store, const std::string& name, int64_t in, int64_t out, int64_t stride)
    : stride_(stride),
      wide_(conv_under(store, name + ".rbr_dense", in, out, 3, stride)),
      narrow_(conv_under(store, name + ".rbr_1x1", in, out, 1, stride)) {
  if (in == out && stride == 1) identity_.emplace(store, name + ".rbr_identity", out, norm_epsilon);
}

Fused Rep::folded() const {
  const Fused wide = wide_.folded();
  Fused centre = narrow_.folded();
  if (identity_) {
    const Fused own =
        identity_->folded_into(at::eye(centre.weight.size(0), centre.weight.options()).view_as(centre.weight));
    centre = {.weight = centre.weight + own.weight, .bias = centre.bias + own.bias};
  }
  return {.weight = wide.weight + at::constant_pad_nd(centre.weight, {1, 1, 1, 1}),
          .bias = wide.bias + centre.bias,
          .relu = true};
}

Tensor Rep::operator()(const Tensor& input, Pass pass) const {
  if (!pass.trains()) return conv2d(input, folded(), stride_, pass.kernels);
  std::vector branches{wide_.branch(input, pass.kernels), narrow_.branch(input, pass.kernels)};
  if (identity_) branches.push_back(identity_->over(input));
  return batch_norm_sum(branches, {pass.norm_group, norm_epsilon, true}, pass.kernels);
}

Stack::Stack(Parameters& store, const std::string& name, int64_t in, int64_t out, int length) {
  blocks_.emplace_back(store, name + ".conv1", in, out, 1);
  for (int i = 0; i + 1 < length; ++i) blocks_.emplace_back(store, fmt::format("{}.block.{}", name, i), out, out, 1);
}

Tensor Stack::operator()(Tensor input, Pass pass, bool by_block) const {
  for (const Rep& block : blocks_) {
    input = recomputed_if(by_block, [&block, pass](const Tensor& x) { return block(x, pass); }, input);
  }
  return input;
}

}  // namespace lanner::yolov6
