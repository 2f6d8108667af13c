#include "lanner/ops/trial.h"

#include <ATen/ops/zeros_like.h>
#include <c10/util/accumulate.h>

#include "lanner/base/random.h"
#include "lanner/ops/nms.h"
#include "lanner/ops/norms.h"
#include "lanner/ops/roi_align.h"
#include "lanner/runtime/device.h"

namespace lanner {
namespace {

/// The outputs, the gradients, and which boxes were kept.
std::vector<Tensor> trial_results(Device device, Kernels kernels, Precision precision) {
  const at::AutoGradMode with_gradient(true);
  Random random(0, 0, "trial");
  const auto drawn = [&](at::IntArrayRef shape, double low, double high) {
    std::vector<float> values(c10::multiply_integers(shape));
    for (float& value : values) value = static_cast<float>(random.uniform(low, high));
    return upload(values, device, shape);
  };
  const auto weight = [&](at::IntArrayRef shape) {
    const auto layout = shape.size() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
    return drawn(shape, -0.2, 0.2).contiguous(layout).requires_grad_();
  };
  const std::vector weights{weight({32, 3, 7, 7}), weight({32}), weight({32}), weight({64, 32, 3, 3}),
                            weight({16, 64, 3, 3})};
  const Tensor boxes = drawn({2, 24, 2, 2}, 4, 30).cumsum(2).flatten(2);
  const Tensor scores = drawn({2, 24}, 0.1, 1);
  const Tensor zeros = at::zeros_like(scores, at::kLong);

  Tensor x = drawn({2, 64, 64, 3}, -1, 1).movedim(3, 1).to(scalar_type_of(precision));
  x = group_norm(conv2d(x, {.weight = weights[0]}, 2, kernels),
                 {.weight = weights[1], .bias = weights[2], .relu = true}, kernels);
  x = conv2d(max_pool(x, kernels), {.weight = weights[3]}, 1, kernels);
  x = linear(roi_align({{x}}, boxes, zeros, 3, kernels), {.weight = weights[4]}, kernels).to(at::kFloat);
  x.square().mean().backward();
  std::vector results{x.detach(), select(scores, nms(boxes, scores, zeros, {}))};
  for (const Tensor& one : weights) results.push_back(one.grad());
  return results;
}

}  // namespace

bool agrees_with_host(Device device, Precision precision) {
  // Rounding moves a few maxima, and their gradients.
  const double tolerance = precision == Precision::bf16 ? 0.2 : 0.07;
  const auto wanted = trial_results(at::kCPU, Kernels::reference, Precision::fp32);
  return std::ranges::equal(trial_results(device, Kernels::tuned, precision), wanted,
                            [&](const Tensor& own, const Tensor& plain) {
                              return ((download(own) - plain).norm() / plain.norm()).item<double>() < tolerance;
                            });
}

Precision precision_for(const Gpu& gpu) {
  // Below 8.0, bf16 is only emulated.
  return !has_tensor_cores(gpu) ? Precision::fp32 : gpu.capability >= 80 ? Precision::bf16 : Precision::fp16;
}

Trial try_device(Device device, Precision wanted) {
  Trial trial{Trial::Outcome::failed, 0, "its results differ from the host's"};
  try {
    open_device(device);
    if (!agrees_with_host(device, Precision::fp32)) return trial;
    trial = {.outcome = Trial::Outcome::passed, .precision = std::string(name_of(Precision::fp32))};
    if (wanted == Precision::fp32 || agrees_with_host(device, wanted)) trial.precision = name_of(wanted);
  } catch (const std::exception& error) {
    const auto* known = dynamic_cast<const c10::AcceleratorError*>(&error);
    const std::string text = error.what();
    // So small a network needs no workspace to speak of, so here a missing engine means a faulty cuDNN.
    const bool lacks_memory =
        classify(error) == Fault::out_of_memory && text.find("nable to find") == std::string::npos;
    trial.cuda_error = known != nullptr ? known->get_error_code() : lacks_memory ? 2 : 0;
    trial.message = text.substr(0, text.find('\n'));
    if (known != nullptr) trial.outcome = Trial::Outcome::failed;
  }
  return trial;
}

}  // namespace lanner
