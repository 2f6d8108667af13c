#include "lanner/train/optimizer.h"

#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

namespace lanner {
namespace {

constexpr double momentum_decay = 0.9;
constexpr double variance_decay = 0.999;
constexpr double epsilon = 1e-8;
constexpr double sgd_weight_decay = 1e-4;
constexpr double adamw_weight_decay = 0.05;

}  // namespace

Optimizer::Optimizer(Parameters& store, OptimizerKind kind, Kernels kernels)
    : store_(&store), kind_(kind), kernels_(kernels) {
  store.allocate_gradients();
  momentum_ = at::zeros_like(store.gradients());
  if (kind == OptimizerKind::adamw) variance_ = at::zeros_like(store.gradients());
}

void Optimizer::update(double rate, double divisor, int64_t update) {
  const int64_t decayed = store_->end_of(Role::decayed);
  if (!half_done_) {
    update_part(0, decayed, rate, kind_ == OptimizerKind::sgd ? sgd_weight_decay : adamw_weight_decay, divisor, update);
  }
  half_done_ = true;
  update_part(decayed, store_->end_of(Role::undecayed), rate, 0, divisor, update);
  half_done_ = false;
}

void Optimizer::update_part(int64_t begin, int64_t end, double rate, double decay, double divisor,
                            int64_t update) const {
  const auto part = [&](const Tensor& buffer) { return buffer.slice(0, begin, end); };
  const Tensor values = part(store_->values());
  const Tensor gradients = part(store_->gradients());
  const Tensor momentum = part(momentum_);
  const auto steps = static_cast<double>(update);

  if (kernels_ == Kernels::tuned) {
    const Tensor scale = at::full({}, divisor, values.options());
    if (kind_ == OptimizerKind::sgd) {
      at::_fused_sgd_(values, gradients, momentum, decay, momentum_decay, rate, 0, false, false, false, scale);
    } else {
      at::_fused_adamw_(values, gradients, momentum, part(variance_), {}, at::full({}, steps, values.options()), rate,
                        momentum_decay, variance_decay, decay, epsilon, false, false, scale);
    }
    return;
  }

  // In place throughout, with the gradients as scratch, so that nothing large is allocated halfway.
  gradients.div_(divisor);
  if (kind_ == OptimizerKind::sgd) {
    values.sub_(momentum.mul_(momentum_decay).add_(gradients).add_(values, decay), rate);
    return;
  }
  momentum.lerp_(gradients, 1 - momentum_decay);
  part(variance_).mul_(variance_decay).addcmul_(gradients, gradients, 1 - variance_decay);
  gradients.copy_(part(variance_)).div_(1 - std::pow(variance_decay, steps)).sqrt_().add_(epsilon);
  values.mul_(1 - rate * decay).addcdiv_(momentum, gradients, -rate / (1 - std::pow(momentum_decay, steps)));
}

std::vector<StoredTensor> Optimizer::state() const {
  std::vector<StoredTensor> tensors = stored_tensors(*store_, momentum_, "optimizer.momentum.");
  if (variance_.defined())
    std::ranges::move(stored_tensors(*store_, variance_, "optimizer.variance."), std::back_inserter(tensors));
  return tensors;
}

}  // namespace lanner
