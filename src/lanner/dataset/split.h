#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

namespace lanner {

/// Leaves the dataset with a train and a val split, and says what it did. Without val, about a fifth of the training
/// images, and at most 5,000, are set aside. The choice follows the seed and the images' bytes, not their names or
/// order. Identical images and Roboflow's augmented copies of one photo stay together, and no class leaves train
/// entirely. Where no image can be spared, val is a copy of train. Without train, the first split becomes train.
/// `was_set_aside`, if given, makes the choice instead, as an earlier run made it.
void ensure_validation_split(Dataset& dataset, uint64_t seed, const Observer& observer,
                             const std::function<bool(const LabelledImage&)>& was_set_aside = nullptr);

}  // namespace lanner
