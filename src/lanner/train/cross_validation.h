#pragma once

#include "lanner/base/observer.h"
#include "lanner/base/stopwatch.h"
#include "lanner/train/recipe.h"

namespace lanner {

struct HeldOut {
  std::vector<std::vector<Instance>> found;  ///< for each training image, by the model that did not train on it
  int64_t fewest_steps = 0;                  ///< of any fold
};

/// Trains the head of a model with a FrozenEncoder once for each fold, on the other folds' images. All of them share
/// one set of features, and nothing but those is written. `folds` has one for each of the job's training images, and
/// the job has no validation. It ends about when `clock` shows the recipe's seconds.
HeldOut cross_validate(const Job& job, std::span<const int> folds, const Stopwatch& clock, const Observer& observer);

}  // namespace lanner
