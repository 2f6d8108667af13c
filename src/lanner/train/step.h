#pragma once

#include "lanner/train/recovery.h"

namespace lanner {

/// Reads a step's samples and works out their gradient, in whichever precision holds it, and applies it when asked.
class Stepper {
 public:
  Stepper(RunContext& run, Recoveries& recoveries);

  /// Changes no weight. The next call takes the samples that follow, unless the loader is dropped.
  StepResult compute();
  void update(const StepResult& result, double rate);

  /// Frees the loader's memory. The next one starts at the run's present step.
  void drop_loader() { loader_.reset(); }
  bool loader_is_idle() const { return loader_ == nullptr; }
  /// If an update threw, the weights are partly changed.
  bool is_mid_update() const { return updating_; }
  /// Those of this rank's images in the latest step.
  const std::set<std::string>& files() const { return files_; }

 private:
  StepResult gradients_in(Precision precision, double loss_scale);

  RunContext& run_;
  Recoveries& recoveries_;
  GradientSum gradient_sum_;
  std::unique_ptr<Loader> loader_;
  std::set<std::string> files_;
  bool updating_ = false;
};

/// Whether so many of the run's steps have overflowed in this precision that it has given way to fp32 for good.
bool has_given_up_on(Precision precision, const RunState& state);

}  // namespace lanner
