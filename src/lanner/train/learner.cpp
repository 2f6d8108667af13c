#include "lanner/train/learner.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>

#include <cmath>

namespace lanner {
namespace {

constexpr double largest_gradient_norm = 10;

Parameters& allocated(Parameters& store, Device device, Kernels kernels) {
  store.allocate(device, kernels);
  return store;
}

}  // namespace

Learner::Learner(const Recipe& recipe, Device device, Kernels kernels)
    : model_(recipe.entry->build(recipe.model)),
      optimizer_(allocated(model_->parameters(), device, kernels), recipe.optimizer, kernels) {}

std::vector<StoredTensor> Learner::state() const {
  std::vector<StoredTensor> tensors = stored_tensors(parameters());
  std::ranges::move(optimizer_.state(), std::back_inserter(tensors));
  return tensors;
}

void Learner::begin_step() {
  parameters().gradients().zero_();
  term_sums_.reset();
  images_ = 0;
}

void Learner::accumulate(std::span<const Sample> samples, const Execution& execution) {
  std::vector<const Targets*> targets;
  for (const Sample& sample : samples) targets.push_back(sample.targets.get());
  std::vector<Tensor> terms;
  term_names_.clear();
  for (const LossTerm& term : model_->loss(upload_images(samples, parameters().device()), targets, execution)) {
    terms.push_back(term.sum);
    term_names_.emplace_back(term.name);
  }
  const Tensor sums = at::stack(terms);
  if (sums.requires_grad()) sums.sum().backward();
  term_sums_ = term_sums_.defined() ? term_sums_ + sums.detach() : sums.detach();
  images_ += std::ssize(samples);
}

StepResult Learner::end_step() const {
  StepResult result{.images = images_};
  if (images_ == 0) return result;
  // By rows first: one long running sum in floats would lose the small terms.
  const Tensor norm = at::linalg_vector_norm(parameters().gradients().view({-1, 64}), 2, 1).square().sum().sqrt();
  const Tensor host = download(at::cat({term_sums_, norm.unsqueeze(0)}) / images_);
  const auto values = values_of<float>(host);
  for (size_t i = 0; i < term_names_.size(); ++i) {
    result.terms.emplace_back(term_names_[i], values[i]);
    result.loss += values[i];
  }
  result.gradient_norm = values.back();
  return result;
}

void Learner::update(const StepResult& step, double rate, int64_t update) {
  const double clipping = std::max(1.0, step.gradient_norm / largest_gradient_norm);
  optimizer_.update(rate, static_cast<double>(step.images) * clipping, update);
}

bool Learner::is_finite() const {
  std::vector<Tensor> sums;
  for (const StoredTensor& tensor : state()) sums.push_back(tensor.value.sum());
  return std::isfinite(at::stack(sums).sum().item<float>());
}

}  // namespace lanner
