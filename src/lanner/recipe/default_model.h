#pragma once

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"
#include "lanner/options/train_options.h"

namespace lanner {

/// The model that the options' device prefers, or a plainer one if a limit stands in its way. It fetches that model's
/// weights, to see that they can be had. A team's ranks call it together.
const ModelSpec& default_model(const TrainOptions& options, const Dataset& dataset, const Observer& observer);

}  // namespace lanner
