#pragma once

#include <string>
#include <vector>

#include "lanner/base/observer.h"
#include "lanner/dataset/dataset.h"

// Whether a mirrored picture is still labelled rightly. It is not where one class is another's mirror image, as with
// the letters b and d, or where the mirror image of a class is left unlabelled.

namespace lanner {

/// What mirroring would confuse in the training images, as "b and d"; empty if nothing. A small classifier learns to
/// tell each class from its likeliest twin, with and without mirrored copies, and is judged on images that it has not
/// seen. Names such as left_hand and right_hand count too, since a hand's side may be too subtle for that classifier.
std::vector<std::string> confused_by_mirroring(const Dataset& dataset, const Observer& observer = {});

}  // namespace lanner
