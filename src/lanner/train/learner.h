#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lanner/runtime/gradient_sum.h"
#include "lanner/train/loader.h"
#include "lanner/train/optimizer.h"

namespace lanner {

/// What a step's gradients came from. Losses and the norm are over `divisor`.
struct StepResult {
  std::vector<std::pair<std::string, double>> terms;
  double loss = 0;
  double gradient_norm = 0;
  int64_t images = 0;
  int64_t objects = 0;
  double divisor = 1;  ///< the images, unless the model has a divisor of its own
};

/// A model and its optimiser on a device. A step is begin_step, accumulate for each micro-batch, then end_step.
/// Only `update` changes weights or optimiser state, so a step can be abandoned at any point before it.
class Learner {
 public:
  /// The weights start as zeros.
  Learner(const Recipe& recipe, Device device, Kernels kernels);

  Detector& model() const { return *model_; }
  const Parameters& parameters() const { return model_->parameters(); }
  /// What is evaluated and handed to users: the average of the weights if the recipe has one, else the model itself.
  Detector& result() const { return average_ ? *average_ : *model_; }
  /// The weights, then the optimiser's state, then the average.
  std::vector<StoredTensor> state() const;

  /// Gradients are computed `loss_scale` times as large, so that fp16 does not lose the small ones.
  void begin_step(double loss_scale = 1);
  /// Under a NoGradGuard, it only adds up the loss.
  void accumulate(std::span<const Sample> samples, const Execution& execution);
  /// Adds the other ranks' images, losses and gradients to this one's, which may have had no image.
  void combine(Team& team, const GradientSum& sum);
  StepResult end_step() const;

  /// Applies the step's gradients, clipped, and moves the running statistics and the average. See Optimizer::update.
  void update(const StepResult& step, double rate, int64_t update);

  /// Takes the memory that an update and a checkpoint take, and changes nothing.
  void rehearse_update();

  /// Whether every weight, and all of the optimiser's state, is finite.
  bool is_finite() const;

 private:
  std::unique_ptr<Detector> model_;
  std::unique_ptr<Detector> average_;
  Optimizer optimizer_;
  OptimizerOptions options_;
  std::vector<std::string> term_names_;  ///< empty for the divisor
  Tensor term_sums_;
  int64_t images_ = 0;
  int64_t objects_ = 0;
  double loss_scale_ = 1;
};

}  // namespace lanner
