#pragma once

#include "lanner/api/predict.h"
#include "lanner/api/train.h"

namespace lanner {

/// Generates images of shapes in `folder`/data, trains a detector on them from scratch in `folder`/run, and draws its
/// predictions for the held-out images in `folder`/predictions. It uses no network.
PredictReport demo(const fs::path& folder, const Resources& resources, const Observer& observer, TrainReport& report);

}  // namespace lanner
