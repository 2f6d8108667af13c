#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lanner/train/loader.h"
#include "lanner/train/optimizer.h"

namespace lanner {

/// What a step's gradients came from. Losses and the norm are per image.
struct StepResult {
  std::vector<std::pair<std::string, double>> terms;
  double loss = 0;
  double gradient_norm = 0;
  int64_t images = 0;
};

/// A model and its optimiser on a device. A step is begin_step, accumulate for each micro-batch, then end_step.
/// Only `update` changes weights or optimiser state, so a step can be abandoned at any point before it.
class Learner {
 public:
  /// The weights start as zeros.
  Learner(const Recipe& recipe, Device device, Kernels kernels);

  const Detector& model() const { return *model_; }
  const Parameters& parameters() const { return model_->parameters(); }
  /// The weights, then the optimiser's state.
  std::vector<StoredTensor> state() const;

  void begin_step();
  /// Under a NoGradGuard, it only adds up the loss.
  void accumulate(std::span<const Sample> samples, const Execution& execution);
  StepResult end_step() const;

  /// Applies the step's gradients, clipped. See Optimizer::update.
  void update(const StepResult& step, double rate, int64_t update);

  /// Whether every weight, and all of the optimiser's state, is finite.
  bool is_finite() const;

 private:
  std::unique_ptr<Detector> model_;
  Optimizer optimizer_;
  std::vector<std::string> term_names_;
  Tensor term_sums_;
  int64_t images_ = 0;
};

}  // namespace lanner
