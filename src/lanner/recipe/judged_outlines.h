#pragma once

#include "lanner/runs/judged_data.h"

namespace lanner {

/// For a mask model. Where the data is its run's, or masks were asked for, the judged split's boxes get the masks that
/// training gives them.
void outline_judged_boxes(JudgedData& data, const Resources& resources, const Observer& observer);

}  // namespace lanner
