#include "lanner/train/learner.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>

#include <cmath>

namespace lanner {
namespace {

Parameters& allocated(Parameters& store, Device device, Kernels kernels) {
  store.allocate(device, kernels);
  return store;
}

}  // namespace

Learner::Learner(const Recipe& recipe, Device device, Kernels kernels)
    : model_(recipe.spec->build(recipe.model)),
      optimizer_(allocated(model_->parameters(), device, kernels), recipe.optimizer, kernels, recipe.spec->optimizer),
      options_(recipe.spec->optimizer) {
  if (!recipe.average) return;
  average_ = recipe.spec->build(recipe.model);
  average_->parameters().allocate(device, kernels);
}

std::vector<StoredTensor> Learner::state() const {
  std::vector<StoredTensor> tensors = stored_tensors(parameters());
  std::ranges::move(optimizer_.state(), std::back_inserter(tensors));
  if (average_) std::ranges::move(stored_tensors(average_->parameters(), {}, "average."), std::back_inserter(tensors));
  return tensors;
}

void Learner::begin_step(double loss_scale) {
  loss_scale_ = loss_scale;
  parameters().gradients().zero_();
  term_sums_.reset();
  images_ = objects_ = 0;
}

void Learner::accumulate(std::span<const Sample> samples, const Execution& execution) {
  std::vector<const Targets*> targets;
  for (const Sample& sample : samples) targets.push_back(sample.targets.get());
  std::vector<Tensor> terms;
  term_names_.clear();
  for (const LossTerm& term : model_->loss(upload_images(samples, parameters().device()), targets, execution)) {
    terms.push_back(term.sum);
    term_names_.emplace_back(term.is_divisor ? "" : term.name);
  }
  const Tensor sums = at::stack(terms);
  if (sums.requires_grad()) (sums.sum() * loss_scale_).backward();
  term_sums_ = term_sums_.defined() ? term_sums_ + sums.detach() : sums.detach();
  images_ += std::ssize(samples);
  for (const Sample& sample : samples) objects_ += sample.objects;
}

void Learner::combine(Team& team, const GradientSum& sum) {
  if (team.size() == 1) return;
  // The rehearsal has named the terms.
  std::vector<float> figures(term_names_.size());
  if (images_ > 0) std::ranges::copy(values_of<float>(download(term_sums_)), figures.begin());
  figures.insert(figures.end(), {static_cast<float>(images_), static_cast<float>(objects_)});
  team.add_up(figures);
  images_ = std::lround(figures[term_names_.size()]);
  objects_ = std::lround(figures.back());
  figures.resize(term_names_.size());
  term_sums_ = upload(figures, parameters().device());
  sum(parameters().gradients());
}

StepResult Learner::end_step() const {
  StepResult result{.images = images_, .objects = objects_};
  if (images_ == 0) return result;
  // By rows first: one long running sum in floats would lose the small terms.
  const Tensor gradients = parameters().gradients().narrow(0, 0, parameters().end_of(Role::undecayed));
  const Tensor norm = at::linalg_vector_norm(gradients.view({-1, 64}), 2, 1).square().sum().sqrt();
  const Tensor host = download(at::cat({term_sums_, norm.unsqueeze(0)}));
  const auto values = values_of<float>(host);
  const auto own = static_cast<size_t>(std::ranges::find(term_names_, "") - term_names_.begin());
  result.divisor = own < term_names_.size() ? std::max(values[own], 1.0F) : static_cast<double>(images_);
  for (size_t i = 0; i < term_names_.size(); ++i) {
    if (i != own) result.loss += result.terms.emplace_back(term_names_[i], values[i] / result.divisor).second;
  }
  result.gradient_norm = values.back() / result.divisor / loss_scale_;
  return result;
}

void Learner::update(const StepResult& step, double rate, int64_t update) {
  const Parameters& store = parameters();
  const auto statistics_in = [&](const Tensor& buffer) {
    return buffer.slice(0, store.end_of(Role::undecayed), store.end_of(Role::statistic));
  };
  // Early in a run the weights change quickly, and statistics that lagged behind them would ruin an evaluation.
  const double momentum = std::max(options_.statistics_momentum, average_share(update));
  Optimizer::Stages after;
  if (statistics_in(store.values()).numel() > 0) {
    after.emplace_back([&] { statistics_in(store.gradients()).div_(step.images); });
    after.emplace_back([&] { statistics_in(store.values()).lerp_(statistics_in(store.gradients()), momentum); });
  }
  if (average_)
    after.emplace_back([&] { average_->parameters().values().lerp_(store.values(), average_share(update)); });
  const double clipping = std::max(1.0, step.gradient_norm / options_.max_gradient_norm);
  optimizer_.update(rate, step.divisor * clipping * loss_scale_, update, after);
}

void Learner::rehearse_update() {
  optimizer_.rehearse();
  const std::vector<StoredTensor> tensors = stored_tensors(parameters());
  download(std::ranges::max(tensors, {}, [](const StoredTensor& one) { return one.value.numel(); }).value);
}

bool Learner::is_finite() const {
  std::vector<Tensor> sums;
  for (const StoredTensor& tensor : state()) sums.push_back(tensor.value.sum());
  return std::isfinite(at::stack(sums).sum().item<float>());
}

}  // namespace lanner
