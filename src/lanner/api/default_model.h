#pragma once

#include "lanner/api/train_options.h"
#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

namespace lanner {

/// Whether this value of --weights is a path.
bool names_a_file(const std::string& weights);

/// The options with the model that their device prefers, where they name none and no limit stands in its way. It
/// fetches that model's weights, to see that they can be had. A team's ranks call it together.
TrainOptions with_default_model(TrainOptions options, const Dataset& dataset, const Observer& observer);

}  // namespace lanner
