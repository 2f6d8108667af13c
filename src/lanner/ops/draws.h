#pragma once

#include "lanner/base/random.h"
#include "lanner/ops/nms.h"

namespace lanner {

/// Random::at on a device, less its lowest bit, so that the order is the same. ids: int64 [N, K], with a stream a row.
Tensor tickets_of(const std::vector<Random>& streams, const Tensor& ids);

/// In each row, the `count` eligible columns with the smallest tickets, smallest first. count <= K.
Kept draw_smallest(const Tensor& tickets, const Tensor& eligible, int64_t count);

}  // namespace lanner
