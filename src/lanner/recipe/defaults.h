#pragma once

#include "lanner/recipe/starting_point.h"

namespace lanner {

/// Chooses all that the options leave open but the model's norm and learning rate, which follow the starting weights.
/// It uses the network only to see that a default model's weights can be had. `dataset` must outlive the job.
Job job_for(const TrainOptions& options, StartingPoint& start, const Dataset& dataset, const Observer& observer);

}  // namespace lanner
