#include "lanner/ops/norms.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_native_batch_norm_legit.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/native_batch_norm.h>
#include <ATen/ops/native_batch_norm_backward.h>
#include <ATen/ops/stack.h>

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

/// The images are whole groups, which are laid side by side as channels, so that the launches do not grow with them.
/// The gradients of gains and shifts go straight into their totals.
Tensor device_batch_norm(const std::vector<NormBranch>& branches, const BatchNormOptions& options) {
  const Tensor& first = branches[0].input;
  const int64_t group = std::min(options.group, first.size(0));
  const int64_t groups = first.size(0) / group;
  const int64_t channels = first.size(1);
  const auto side_by_side = [=](const Tensor& images) {
    return groups == 1 ? images
                       : images.unflatten(0, {groups, group}).permute({1, 3, 4, 0, 2}).flatten(3).movedim(3, 1);
  };
  const auto in_a_row = [=](const Tensor& wide) {
    return groups == 1 ? wide
                       : wide.unflatten(1, {groups, channels}).permute({1, 0, 3, 4, 2}).flatten(0, 1).movedim(3, 1);
  };
  std::vector<Tensor> inputs, wide_inputs, affine, affine_totals, statistic_totals;
  for (const NormBranch& branch : branches) {
    inputs.insert(inputs.end(), {branch.input, branch.gain});
    wide_inputs.push_back(side_by_side(branch.input.detach()));
    affine.insert(affine.end(), {branch.gain.detach(), branch.shift.detach()});
    affine_totals.insert(affine_totals.end(), {branch.gain.grad(), branch.shift.grad()});
    statistic_totals.insert(statistic_totals.end(), {branch.mean_sum, branch.variance_sum});
  }
  if (groups > 1) affine = at::stack(affine).unsqueeze(1).expand({-1, groups, -1}).flatten(1).unbind();
  // With a momentum of 1, the running statistics become the mean and the unbiased variance.
  std::vector<Tensor> statistics = affine[0].new_zeros({std::ssize(affine), groups * channels}).unbind();
  std::vector<std::pair<Tensor, Tensor>> saved;
  Tensor sum;
  for (size_t b = 0; b < branches.size(); ++b) {
    const auto [output, mean, inverse] =
        at::_native_batch_norm_legit(wide_inputs[b], affine[2 * b], affine[2 * b + 1], statistics[2 * b],
                                     statistics[2 * b + 1], true, 1, options.epsilon);
    saved.emplace_back(mean, inverse);
    sum = b == 0 ? output : sum.add_(output);
  }
  const Tensor output = in_a_row(options.relu ? sum.relu_() : sum).variable_data();
  const Tensor activated = options.relu ? output.detach() : Tensor();
  return with_backward(output, inputs, [=](const Tensor& output_gradient) {
    const Tensor gradient = side_by_side(before_relu(output_gradient, activated));
    std::vector<Tensor> gradients, affine_gradients;
    for (size_t b = 0; b < saved.size(); ++b) {
      const auto [of_input, of_gain, of_shift] =
          at::native_batch_norm_backward(gradient, wide_inputs[b], affine[2 * b], {}, {}, saved[b].first,
                                         saved[b].second, true, options.epsilon, {true, true, true});
      gradients.insert(gradients.end(), {in_a_row(of_input), Tensor()});
      affine_gradients.insert(affine_gradients.end(), {of_gain, of_shift});
    }
    const auto over_groups = [&](const std::vector<Tensor>& wide) {
      return groups == 1 ? wide : at::stack(wide).view({-1, groups, channels}).sum(1).unbind();
    };
    at::_foreach_add_(affine_totals, over_groups(affine_gradients));
    at::_foreach_add_(statistic_totals, over_groups(statistics), group);
    return gradients;
  });
}

Tensor run_group_norm(const Tensor& input, const Fused& layer, Kernels kernels) {
  if (!uses_host_kernels(input, kernels) || input.size(1) % norm_groups != 0) {
    return finish(at::group_norm(input, norm_groups, parameter_as(input.scalar_type(), layer.weight, kernels),
                                 parameter_as(input.scalar_type(), layer.bias, kernels), group_norm_epsilon),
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
  const bool on_device = uses_device_forms(first, kernels) && branches[0].gain.grad().defined();
  const bool is_whole = images <= options.group || images % options.group == 0;
  if (is_whole && (on_host || on_device))
    return on_host ? host_batch_norm(branches, options) : device_batch_norm(branches, options);
  if (images <= options.group) return plain_batch_norm(branches, options);

  const int64_t part_size = on_device ? images - images % options.group : options.group;
  std::vector groups((images - 1) / part_size + 1, branches);
  for (size_t b = 0; b < branches.size(); ++b) {
    const std::vector<Tensor> parts = branches[b].input.split(part_size);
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
