#pragma once

#include "lanner/recipe/rate_choice.h"

namespace lanner {

/// Chooses all that the options leave open but the model's norm and learning rate, which follow the starting weights.
/// It uses the network only to see that a default model's weights can be had. `dataset` must outlive the job.
Job job_for(const TrainOptions& options, StartingPoint& start, const Dataset& dataset, const Observer& observer,
            const RateChoice& rate = {});

/// Throws a usage error for an unknown name.
const ModelSpec& model_called(const std::string& name);

/// The run's length, for a recipe that has its model and batch.
Interval length_of(const std::optional<Span>& chosen, const Recipe& recipe, const Split& training);

}  // namespace lanner
