#include "lanner/ops/norms.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/native_batch_norm.h>

#include "lanner/kernels/norms.h"
#include "lanner/ops/dispatch.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

/// The images are one group.
Tensor plain_batch_norm(const std::vector<NormBranch>& branches, const BatchNormOptions& options) {
  const int64_t images = branches[0].input.size(0);
  const double count = static_cast<double>(branches[0].input.numel()) / static_cast<double>(branches[0].gain.numel());
  std::vector<std::pair<Tensor, Tensor>> additions;
  Tensor sum;
  for (const NormBranch& branch : branches) {
    const auto [output, mean, inverse] =
        at::native_batch_norm(branch.input, branch.gain, branch.shift, {}, {}, true, 0, options.epsilon);
    const Tensor variance = (inverse.detach().pow(-2) - options.epsilon).clamp_min(0);
    additions.emplace_back(branch.mean_sum, mean.detach());
    additions.emplace_back(branch.variance_sum, variance * (count / std::max(count - 1, 1.0)));
    sum = sum.defined() ? sum + output : output;
  }
  if (options.relu) sum = sum.relu();
  return with_backward(sum.detach(), {sum}, [additions, images](const Tensor& gradient) {
    for (const auto& [total, value] : additions) total.add_(value, images);
    return std::vector{gradient};
  });
}

/// The images are whole groups.
Tensor host_batch_norm(std::vector<NormBranch> branches, const BatchNormOptions& options) {
  std::vector<Tensor> inputs;
  std::vector<kernels::BatchNormSum::Branch> pointers;
  for (NormBranch& branch : branches) {
    inputs.insert(inputs.end(), {branch.input, branch.gain, branch.shift});
    for (Tensor* tensor : {&branch.input, &branch.gain, &branch.shift}) *tensor = dense(*tensor);
    pointers.push_back({floats_of(branch.input), floats_of(branch.gain), floats_of(branch.shift)});
  }
  const kernels::ImageShape shape = shape_of(branches[0].input);
  const int64_t group = std::min(options.group, shape.batch);
  kernels::BatchNormSum norm({shape.batch / group, group * shape.height, shape.width, shape.channels}, pointers,
                             options.epsilon);
  const Tensor output = empty_image(shape);
  norm.forward(options.relu, floats_of(output));

  const Tensor activated = options.relu ? output.detach() : Tensor();
  return with_backward(output, inputs, [=](const Tensor& output_gradient) {
    const Tensor statistics = at::empty({std::ssize(branches), 2, shape.channels}, at::kFloat);
    std::vector<Tensor> gradients;
    std::vector<kernels::BatchNormSum::Gradients> results;
    for (const NormBranch& branch : branches) {
      const auto room_like = [&](const Tensor& tensor) {
        return floats_of(gradients.emplace_back(at::empty_like(tensor)));
      };
      float* mean = floats_of(statistics) + results.size() * 2 * shape.channels;
      results.push_back(
          {room_like(branch.input), room_like(branch.gain), room_like(branch.shift), mean, mean + shape.channels});
    }
    norm.backward(floats_of(dense(output_gradient)), floats_of(activated), results);
    for (int64_t b = 0; b < std::ssize(branches); ++b) {
      branches[b].mean_sum.add_(statistics[b][0], group);
      branches[b].variance_sum.add_(statistics[b][1], group);
    }
    return gradients;
  });
}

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

Tensor batch_norm_sum(const std::vector<NormBranch>& branches, const BatchNormOptions& options, Kernels kernels) {
  const Tensor& first = branches.at(0).input;
  const int64_t images = first.size(0);
  const bool on_host = uses_host_kernels(first, kernels) && fills_vectors(first);
  if (on_host && (images <= options.group || images % options.group == 0)) return host_batch_norm(branches, options);
  if (images <= options.group) return plain_batch_norm(branches, options);

  std::vector groups((images - 1) / options.group + 1, branches);
  for (size_t b = 0; b < branches.size(); ++b) {
    const std::vector<Tensor> parts = branches[b].input.split(options.group);
    for (size_t g = 0; g < groups.size(); ++g) groups[g][b].input = parts[g];
  }
  std::vector<Tensor> outputs;
  for (const auto& group : groups) outputs.push_back(batch_norm_sum(group, options, kernels));
  return at::cat(outputs);
}

Tensor group_norm(const Tensor& input, const Fused& layer, Kernels kernels) {
  return as_one_layer("lanner::group_norm", input, layer, 0, [&] { return run_group_norm(input, layer, kernels); });
}

}  // namespace lanner
