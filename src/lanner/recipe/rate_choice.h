#pragma once

#include "lanner/recipe/starting_point.h"

namespace lanner {

/// What `--fps` comes to.
struct RateChoice {
  const ModelSpec* spec = nullptr;
  int largest_side = SizeRule::largest_side;  ///< the long side up to which it is fast enough
  std::string reason;
};

/// Among the models that the options leave open, the one that should be most accurate after the run, at a size at which
/// it predicts the options' frames a second here. It measures that on `pictures`, which are whole where `dataset` is of
/// tiles. Throws `rate-too-high`, with the best rate that can be had. A team's ranks call it together.
RateChoice choose_for_rate(const TrainOptions& options, StartingPoint& start, const Dataset& dataset,
                           const Split& pictures, const Observer& observer);

/// The rule with a long side of at most `largest`, in the same proportions.
SizeRule at_most(SizeRule size, int largest);

}  // namespace lanner
