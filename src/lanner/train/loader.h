#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "lanner/base/diagnostic.h"
#include "lanner/inference/batches.h"
#include "lanner/train/composition.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// The endless stream of training samples, from `first_step` on. Each is a pure function of the images, the recipe and
/// its position. Each epoch is shuffled, and within a step the samples that share a canvas are neighbours.
/// Each of the plan's ranks makes a run of each step's samples, of whole norm groups. `without_mosaic` also turns
/// mixup off.
std::unique_ptr<Loader> training_loader(std::span<const LabelledImage> images, const Recipe& recipe,
                                        const Detector& model, int64_t first_step, const Plan& plan,
                                        bool without_mosaic = false);

/// What the stream's first samples are made of.
std::vector<Composition> first_compositions(std::span<const LabelledImage> images, const Recipe& recipe, int count);

}  // namespace lanner
