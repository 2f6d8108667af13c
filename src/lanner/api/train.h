#pragma once

#include <string>

#include "lanner/api/predict.h"
#include "lanner/base/observer.h"
#include "lanner/options/recipe_file.h"
#include "lanner/options/train_options.h"
#include "lanner/runs/train_report.h"

namespace lanner {

/// Checks, plans, trains and evaluates. The same options again resume the run, and leave a finished one untouched.
/// `report` is filled in as far as the run gets, also when this throws.
void train(const TrainOptions& options, const Observer& observer, TrainReport& report);

/// Generates images of shapes in `folder`/data, trains a detector on them from scratch in `folder`/run, and draws its
/// predictions for the held-out images in `folder`/predictions. It uses no network.
PredictReport demo(const fs::path& folder, const Resources& resources, const Observer& observer, TrainReport& report);

}  // namespace lanner
