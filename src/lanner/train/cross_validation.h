#pragma once

#include "lanner/base/observer.h"
#include "lanner/base/stopwatch.h"
#include "lanner/metrics/suspects.h"
#include "lanner/train/recipe.h"

namespace lanner {

struct HeldOut {
  std::vector<std::vector<Instance>> found;     ///< for each training image, by the model that did not train on it
  std::vector<std::vector<RivalClass>> rivals;  ///< for each of its labels
  int64_t fewest_steps = 0;                     ///< of any fold
};

/// The least that a new cross-validation would take here, by what one has measured.
struct LeastTime {
  int64_t steps = 0;  ///< that each fold's model needs to learn
  double start_seconds = 0;
  double uncached_feature_seconds = 0;
  double all_feature_seconds = 0;
  double training_seconds = 0;
  double detecting_seconds = 0;

  /// In all, for a job that differs from the one that was measured in its size at most.
  double seconds_for(const Job& job, const Job& measured) const;
};

/// Trains the head of a model with a FrozenEncoder once for each fold, on the other folds' images. All of them share
/// one set of features, and nothing but those is written. `folds` has one for each of the job's training images, and
/// the job has no validation. It ends by the time that `clock` shows the recipe's seconds.
/// It first times a little of each kind of work. If then, or later, the time leaves its models too few steps, it calls
/// `refuse`, which must throw.
HeldOut cross_validate(const Job& job, std::span<const int> folds, const Stopwatch& clock, const Observer& observer,
                       const std::function<void(const LeastTime&)>& refuse);

}  // namespace lanner
