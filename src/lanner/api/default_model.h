#pragma once

#include "lanner/api/train_options.h"
#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

namespace lanner {

/// Whether this value of --weights is a path.
bool names_a_file(const std::string& weights);

/// Whether an option is given that only a model with a frozen encoder has.
bool asks_for_an_encoder(const RecipeOptions& chosen);

/// The options with the model that their device prefers, where they name none and that one suits them. It fetches that
/// model's weights, to see that they can be had. A team's ranks call it together.
TrainOptions with_default_model(TrainOptions options, const Dataset& dataset, const Observer& observer);

}  // namespace lanner
