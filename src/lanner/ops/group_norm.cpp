#include "lanner/ops/group_norm.h"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/group_norm.h>

#include "lanner/kernels/group_norm.h"
#include "lanner/ops/gradient.h"
#include "lanner/ops/host_image.h"
#include "lanner/ops/one_op.h"

namespace lanner {
namespace {

Tensor run_group_norm(const Tensor& input, const Fused& layer, Kernels kernels) {
  if (!uses_host_kernels(input, kernels) || input.size(1) % norm_groups != 0) {
    return finish(at::group_norm(input, norm_groups, layer.weight.to(input.dtype()), layer.bias.to(input.dtype()),
                                 group_norm_epsilon),
                  {.residual = layer.residual, .relu = layer.relu});
  }
  const Tensor x = dense(input);
  const Tensor gain = dense(layer.weight);
  const Tensor output = at::empty_like(x);
  kernels::GroupNorm norm(shape_of(x), norm_groups, group_norm_epsilon, floats_of(gain));
  norm.forward(floats_of(x), {floats_of(dense(layer.bias)), floats_of(dense(layer.residual)), layer.relu},
               floats_of(output));

  const Tensor activated = layer.relu ? output.detach() : Tensor();
  return with_backward(output, {input, layer.weight, layer.bias, layer.residual}, [=](const Tensor& output_gradient) {
    const std::vector gradients{at::empty_like(x), at::empty_like(gain), at::empty_like(gain),
                                before_relu(output_gradient, activated)};
    norm.backward(floats_of(x), floats_of(gradients[3]), floats_of(gradients[0]), floats_of(gradients[1]),
                  floats_of(gradients[2]));
    return gradients;
  });
}

}  // namespace

Tensor group_norm(const Tensor& input, const Fused& layer, Kernels kernels) {
  return as_one_layer("lanner::group_norm", input, layer, 0, [&] { return run_group_norm(input, layer, kernels); });
}

}  // namespace lanner
