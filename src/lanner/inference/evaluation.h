#pragma once

#include "lanner/inference/detection.h"
#include "lanner/metrics/summary.h"

namespace lanner {

/// COCO's figures for boxes, and for masks where both model and split have them. The model's classes are joined to
/// `classes`, which number the split's objects, by name.
Evaluation evaluate_model(Inference inference, const Split& split, const std::vector<Class>& classes,
                          const Observer& observer);

/// The same in two halves: what the plan's rank finds in its share of the images, as bytes that are never empty, and
/// the figures of all the ranks' shares. The model's `size` tells which objects are small to it.
std::string evaluate_share(Inference inference, const Split& split, const std::vector<Class>& classes,
                           const Observer& observer);
Evaluation evaluate_shares(const std::vector<std::string>& shares, const Split& split,
                           const std::vector<Class>& classes, std::optional<SizeRule> size = std::nullopt);

/// The same for any Predictor. `own_classes` stand for its classes.
Evaluation evaluate_predictor(const Predictor& predictor, const std::vector<Class>& own_classes, const Split& split,
                              const std::vector<Class>& classes, const Observer& observer);

}  // namespace lanner
