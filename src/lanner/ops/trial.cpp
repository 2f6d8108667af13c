#include "lanner/ops/trial.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/baddbmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/searchsorted.h>
#include <ATen/ops/upsample_nearest2d.h>
#include <ATen/ops/zeros_like.h>
#include <c10/util/accumulate.h>

#include "lanner/base/random.h"
#include "lanner/ops/nms.h"
#include "lanner/ops/norms.h"
#include "lanner/ops/roi_align.h"
#include "lanner/ops/sampling.h"
#include "lanner/ops/transformer.h"
#include "lanner/runtime/host_queue.h"

namespace lanner {
namespace {

/// Runs each part on the same numbers wherever it is, and keeps the outputs and the gradients.
class TrialRun {
 public:
  TrialRun(Device device, const Execution& execution) : device_(device), execution_(execution) {
    const at::AutoGradMode with_gradient(true);
    region_network();
    dense_network();
    transformer();
    selections();
  }

  /// What only the tuned kernels call: the fused optimisers, and a host function in the device's queue.
  void add_fused_calls() {
    const Tensor values = drawn({64}, -1, 1);
    const Tensor gradients = drawn({64}, -1, 1);
    const Tensor momentum = at::zeros_like(values);
    const Tensor one = at::full({}, 1.0, values.options());
    at::_fused_adamw_(values, gradients, momentum, at::zeros_like(values), {}, one, 0.5, 0.9, 0.999, 0.1, 1e-8, false,
                      false, one);
    at::_fused_sgd_(values, gradients, momentum, 0.1, 0.9, 0.5, 0, false, false, false, one);
    at::_foreach_add_(at::TensorList(values), at::TensorList(momentum));
    run_in_queue(device_, [] {});
    results.push_back(values);
  }

  std::vector<Tensor> results;

 private:
  Tensor drawn(at::IntArrayRef shape, double low, double high) {
    std::vector<float> values(c10::multiply_integers(shape));
    for (float& value : values) value = static_cast<float>(random_.uniform(low, high));
    return upload(values, device_, shape);
  }

  Tensor activations(at::IntArrayRef shape) { return drawn(shape, -1, 1).to(scalar_type_of(execution_.precision)); }

  Tensor weight(at::IntArrayRef shape) {
    const auto layout = shape.size() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
    return weights_.emplace_back(drawn(shape, -0.2, 0.2).contiguous(layout).requires_grad_());
  }

  /// Keeps the output, and the gradients of the weights that were drawn for it.
  void backward_from(const Tensor& output) {
    constexpr double loss_scale = 256;  // so that fp16 does not lose the gradients
    (loss_scale * output.to(at::kFloat).square().mean()).backward();
    results.push_back(output.detach().to(at::kFloat));
    for (const Tensor& one : std::exchange(weights_, {})) results.push_back(one.grad());
  }

  void region_network() {
    const Kernels kernels = execution_.kernels;
    const Tensor boxes = drawn({2, 24, 2, 2}, 4, 30).cumsum(2).flatten(2);
    const Tensor scores = drawn({2, 24}, 0.1, 1);
    const Tensor zeros = at::zeros_like(scores, at::kLong);
    Tensor x = activations({2, 64, 64, 3}).movedim(3, 1);
    x = conv2d(x, {.weight = weight({32, 3, 7, 7})}, 2, kernels);
    x = max_pool(group_norm(x, {.weight = weight({32}), .bias = weight({32}), .relu = true}, kernels), kernels);
    x = conv2d(x, {.weight = weight({64, 32, 3, 3})}, 1, kernels);
    results.push_back(roi_align({{x.detach()}}, boxes, zeros, 3, kernels).to(at::kFloat));
    x = roi_align({{x}}, boxes, zeros, 3, kernels);
    backward_from(linear(x, {.weight = weight({16, 64, 3, 3})}, kernels));
    results.push_back(select(scores, nms(boxes, scores, zeros, {})));
  }

  void dense_network() {
    const Kernels kernels = execution_.kernels;
    Tensor x = activations({2, 8, 8, 32}).movedim(3, 1);
    x = conv2d(x, {.weight = weight({32, 1, 3, 3})}, 1, kernels);
    const NormBranch norm{x, weight({32}), weight({32}), drawn({32}, 0, 1), drawn({32}, 0, 1)};
    x = batch_norm_sum({norm}, {.group = 2}, kernels);
    // With room for its gradients, as in a run, it takes a form of the device's own.
    const NormBranch second{x.square(), weight({32}), weight({32}), drawn({32}, 0, 1), drawn({32}, 0, 1)};
    for (const Tensor& one : {second.gain, second.shift}) one.mutable_grad() = at::zeros_like(one);
    x = batch_norm_sum({second}, {.group = 2}, kernels);
    x = transposed_conv2d(x, {.weight = weight({32, 32, 2, 2}), .bias = weight({32})}, kernels);
    x = at::upsample_nearest2d(x, {32, 32}).movedim(1, 3);
    const Tensor places = drawn({2, 20, 2, 2, 2}, 0, 1);
    backward_from(sample_map(x, places, drawn({2, 20, 2, 2}, -1, 1).softmax(3), execution_));
  }

  /// A device has other kernels for each width of head.
  void transformer() {
    constexpr int64_t width = 128;
    const auto layer = [&](const Tensor& rows) {
      return linear(rows, {.weight = weight({width, width}), .bias = weight({width})}, execution_.kernels);
    };
    for (const int64_t heads : {2, 4}) {
      const Tensor normed = token_norm(drawn({2 * int64_t{37}, width}, -1, 1), {weight({width}), weight({width})});
      const Tensor rows = normed.to(scalar_type_of(execution_.precision));
      const Tensor queries = layer(rows);
      const Tensor keys = linear(rows, {.weight = weight({width, width})}, execution_.kernels);
      backward_from(at::gelu(attention(queries, keys, layer(rows), 2, heads, execution_)));
    }
  }

  /// What losses and assignments are made of. They are in fp32 under any precision.
  void selections() {
    const Tensor values = weight({2, 16, 16});
    const Tensor plain = values.detach();
    const auto [best, places] = values.topk(4, 2);
    const Tensor rows = places[0][0];
    const Tensor totals = rows.cumsum(0);
    backward_from(at::cat({at::baddbmm(values, values, values).log_softmax(2).index_select(2, rows),
                           values.bmm(values).softmax(2).gather(2, places), best}));
    for (const Tensor& result :
         {plain.scatter(2, places, 1), plain.scatter_reduce(2, places, best.detach() + 1, "amax"),
          plain.triu().index_fill(1, rows, 1), plain.amax(1), std::get<0>(plain.max(2)), (plain > -0.19).all(2),
          at::linalg_vector_norm(plain, 2, 1), at::searchsorted(totals, totals)})
      results.push_back(result.to(at::kFloat));
  }

  Device device_;
  Execution execution_;
  Random random_{0, 0, "trial"};
  std::vector<Tensor> weights_;
};

}  // namespace

bool agrees_with_host(Device device, const Execution& execution) {
  // Rounding moves a few maxima, and their gradients.
  const double tolerance = execution.precision == Precision::bf16 ? 0.2 : 0.07;
  TrialRun own(device, execution);
  if (execution.kernels == Kernels::tuned) own.add_fused_calls();
  TrialRun wanted(at::kCPU, {.kernels = Kernels::reference});
  if (execution.kernels == Kernels::tuned) wanted.add_fused_calls();
  return std::ranges::equal(own.results, wanted.results, [&](const Tensor& one, const Tensor& plain) {
    return ((download(one) - plain).norm() / plain.norm()).item<double>() < tolerance;
  });
}

Precision precision_for(const Gpu& gpu) {
  // Below 8.0, bf16 is only emulated.
  return !has_tensor_cores(gpu) ? Precision::fp32 : gpu.capability >= 80 ? Precision::bf16 : Precision::fp16;
}

}  // namespace lanner
