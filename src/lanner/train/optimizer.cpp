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

}  // namespace

Optimizer::Optimizer(Parameters& store, OptimizerKind kind, Kernels kernels, OptimizerOptions options)
    : store_(&store), kind_(kind), kernels_(kernels), options_(std::move(options)) {
  store.allocate_gradients();
  momentum_ = at::zeros_like(store.gradients());
  if (kind == OptimizerKind::adamw) variance_ = at::zeros_like(store.gradients());
  for (const Parameter& parameter : store.all()) {
    if (!parameter.trained()) continue;
    const auto group = std::ranges::find_if(
        options_.groups, [&](const ParameterGroup& one) { return parameter.name.starts_with(one.prefix); });
    segments_.push_back(
        {parameter.offset, parameter.role == Role::decayed, group == options_.groups.end() ? 1 : group->rate_scale});
  }
  std::ranges::sort(segments_, {}, &Segment::begin);
  const auto joined =
      std::ranges::unique(segments_, {}, [](const Segment& one) { return std::pair(one.decayed, one.rate_scale); });
  segments_.erase(joined.begin(), joined.end());
}

void Optimizer::update(double rate, double divisor, int64_t update, const Stages& after) {
  const double decay = kind_ == OptimizerKind::sgd ? options_.sgd.weight_decay : options_.adamw.weight_decay;
  Stages stages;
  for (size_t i = 0; i < segments_.size(); ++i) {
    const auto [begin, decayed, rate_scale] = segments_[i];
    const int64_t end = i + 1 < segments_.size() ? segments_[i + 1].begin : store_->end_of(Role::undecayed);
    std::ranges::move(stages_for(begin, end, rate * rate_scale, decayed ? decay : 0, divisor, update),
                      std::back_inserter(stages));
  }
  std::ranges::copy(after, std::back_inserter(stages));
  for (; stages_done_ < stages.size(); ++stages_done_) stages[stages_done_]();
  stages_done_ = 0;
}

Optimizer::Stages Optimizer::stages_for(int64_t begin, int64_t end, double rate, double decay, double divisor,
                                        int64_t update) const {
  const auto part = [&](const Tensor& buffer) { return buffer.defined() ? buffer.slice(0, begin, end) : buffer; };
  const Tensor values = part(store_->values());
  const Tensor gradients = part(store_->gradients());
  const Tensor momentum = part(momentum_);
  const Tensor variance = part(variance_);
  const SgdOptions sgd = options_.sgd;
  const auto steps = static_cast<double>(update);
  const auto on_device = [=](double value) { return at::full({}, value, values.options()); };

  if (kernels_ == Kernels::tuned && kind_ == OptimizerKind::sgd) {
    return {[=] {
      at::_fused_sgd_(values, gradients, momentum, decay, sgd.momentum, rate, 0, sgd.nesterov, false, false,
                      on_device(divisor));
    }};
  }
  if (kernels_ == Kernels::tuned) {
    return {[=] {
      at::_fused_adamw_(values, gradients, momentum, variance, {}, on_device(steps), rate, momentum_decay,
                        variance_decay, decay, epsilon, false, false, on_device(divisor));
    }};
  }
  if (kind_ == OptimizerKind::sgd) {
    return {[=] { gradients.div_(divisor); },
            [=] { gradients.add_(values, decay); },
            [=] { momentum.mul_(sgd.momentum); },
            [=] { momentum.add_(gradients); },
            [=] {
              if (sgd.nesterov) gradients.add_(momentum, sgd.momentum);
            },
            [=] { values.sub_(sgd.nesterov ? gradients : momentum, rate); }};
  }
  // The gradients' buffer then holds the denominator, so that nothing large is allocated.
  return {[=] { gradients.div_(divisor); },
          [=] { momentum.lerp_(gradients, 1 - momentum_decay); },
          [=] { variance.mul_(variance_decay); },
          [=] { variance.addcmul_(gradients, gradients, 1 - variance_decay); },
          [=] { gradients.copy_(variance).div_(1 - std::pow(variance_decay, steps)).sqrt_().add_(epsilon); },
          [=] { values.mul_(1 - rate * decay); },
          [=] { values.addcdiv_(momentum, gradients, -rate / (1 - std::pow(momentum_decay, steps))); }};
}

std::vector<StoredTensor> Optimizer::state() const {
  std::vector<StoredTensor> tensors = stored_tensors(*store_, momentum_, "optimizer.momentum.");
  if (variance_.defined())
    std::ranges::move(stored_tensors(*store_, variance_, "optimizer.variance."), std::back_inserter(tensors));
  return tensors;
}

}  // namespace lanner
