#pragma once

#include "lanner/api/recipe_file.h"
#include "lanner/api/train_options.h"
#include "lanner/base/observer.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// `load`, with the check's threads and memory kept within the resources.
LoadOptions within(LoadOptions load, const Resources& resources);

/// The checked dataset, with a training and a validation split. A run in `options.out` keeps the one that it made.
Dataset training_data(const TrainOptions& options, const Observer& observer);

/// Settles every default but the model's norm and learning rate, which follow the starting weights. Uses no network.
Job draft_job(const TrainOptions& options, const Dataset& dataset, const Observer& observer);

/// Finds the starting weights, downloading them if need be, and settles what follows from them.
/// A run that has weights of its own in `options.out` needs no others.
void add_starting_weights(Job& job, const TrainOptions& options, const Observer& observer);

/// The data as tiles, where the options or else the starting weights have those. Settles the options' `tile`.
std::optional<TiledDataset> tiles_for(TrainOptions& options, const Dataset& dataset, const Observer& observer);

/// Has a split's JPEG files decoded as `predict` decodes them with these resources, so that its figures are of the same
/// rows.
void read_as_predict_does(Split& split, const Resources& resources);

}  // namespace lanner
