#include "lanner/train/optimizer.h"

#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros_like.h>

#include <cmath>

#include "lanner/train/muon.h"

namespace lanner {
namespace {

constexpr double momentum_decay = 0.9;
constexpr double variance_decay = 0.999;
constexpr double epsilon = 1e-8;

/// Not one that reads pixels, or that gives classes or boxes.
bool is_hidden_matrix(const Parameter& parameter) {
  constexpr int64_t fewest_channels = 16;
  return parameter.role == Role::decayed && !parameter.per_class && parameter.shape.size() > 1 &&
         std::min(parameter.shape[0], parameter.shape[1]) >= fewest_channels;
}

}  // namespace

Optimizer::Optimizer(Parameters& store, OptimizerKind kind, Kernels kernels, OptimizerOptions options)
    : store_(&store), kind_(kind), kernels_(kernels), options_(std::move(options)) {
  store.allocate_gradients();
  momentum_ = at::zeros_like(store.gradients());
  if (kind != OptimizerKind::sgd) variance_ = at::zeros_like(store.gradients());
  for (const Parameter& parameter : store.all()) {
    if (!parameter.trained()) continue;
    const auto group = std::ranges::find_if(
        options_.groups, [&](const ParameterGroup& one) { return parameter.name.starts_with(one.prefix); });
    const ParameterGroup own = group == options_.groups.end() ? ParameterGroup() : *group;
    const bool by_muon = kind == OptimizerKind::muon && own.suits_muon && is_hidden_matrix(parameter);
    const bool is_adamw_weight = parameter.role == Role::decayed && !by_muon && kind != OptimizerKind::sgd;
    segments_.push_back({parameter.offset, parameter.role == Role::decayed,
                         own.rate_scale * (is_adamw_weight ? own.adamw_weight_scale : 1), by_muon});
    if (by_muon) matrices_.push_back({&parameter, own.rate_scale});
  }
  std::ranges::sort(segments_, {}, &Segment::begin);
  const auto joined = std::ranges::unique(
      segments_, {}, [](const Segment& one) { return std::tuple(one.decayed, one.rate_scale, one.by_muon); });
  segments_.erase(joined.begin(), joined.end());
}

void Optimizer::update(double rate, double divisor, int64_t update, const Stages& after) {
  const double decay = kind_ == OptimizerKind::sgd ? options_.sgd.weight_decay : options_.adamw.weight_decay;
  Stages stages;
  for (size_t i = 0; i < segments_.size(); ++i) {
    const auto [begin, decayed, rate_scale, by_muon] = segments_[i];
    const int64_t end = i + 1 < segments_.size() ? segments_[i + 1].begin : store_->end_of(Role::undecayed);
    std::ranges::move(by_muon ? momentum_stages(begin, end, divisor)
                              : stages_for(begin, end, rate * rate_scale, decayed ? decay : 0, divisor, update),
                      std::back_inserter(stages));
  }
  std::ranges::move(matrix_stages(rate), std::back_inserter(stages));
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

Optimizer::Stages Optimizer::momentum_stages(int64_t begin, int64_t end, double divisor) const {
  const Tensor gradients = store_->gradients().slice(0, begin, end);
  const Tensor momentum = momentum_.slice(0, begin, end);
  return {[=] { gradients.div_(divisor); }, [=] { momentum.lerp_(gradients, 1 - momentum_decay); },
          [=] { gradients.lerp_(momentum, momentum_decay); }};
}

Optimizer::Stages Optimizer::matrix_stages(double rate) {
  // The order of a matrix's columns does not matter, so each is taken as it lies.
  const auto part = [](const Tensor& buffer, const Parameter& own) {
    return buffer.narrow(0, own.offset, own.value.numel()).view({own.shape[0], -1});
  };
  Stages stages{[this, part] {
    std::vector<Tensor> momenta;
    for (const Matrix& matrix : matrices_) momenta.push_back(part(store_->gradients(), *matrix.parameter));
    directions_ = orthogonalised(momenta, kernels_);
  }};
  for (size_t index = 0; index < matrices_.size(); ++index) {
    constexpr double adamw_step = 0.2;  // the usual root mean square of AdamW's update, over its rate
    const Tensor values = part(store_->values(), *matrices_[index].parameter);
    const double own_rate = rate * matrices_[index].rate_scale;
    const double size = adamw_step * std::sqrt(static_cast<double>(std::max(values.size(0), values.size(1))));
    stages.emplace_back([=, this] { values.mul_(1 - own_rate * options_.adamw.muon_weight_decay); });
    stages.emplace_back([=, this] { values.sub_(directions_[index], own_rate * size); });
  }
  stages.emplace_back([this] { directions_.clear(); });
  return stages;
}

void Optimizer::rehearse() {
  const Stages stages = matrix_stages(0);
  stages.front()();
  stages.back()();
}

std::vector<StoredTensor> Optimizer::state() const {
  std::vector<StoredTensor> tensors = stored_tensors(*store_, momentum_, "optimizer.momentum.");
  if (variance_.defined())
    std::ranges::move(stored_tensors(*store_, variance_, "optimizer.variance."), std::back_inserter(tensors));
  return tensors;
}

}  // namespace lanner
