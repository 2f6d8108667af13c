#pragma once

#include "lanner/kernels/image.h"

namespace lanner::kernels {

/// Weighted sums of bilinear samples of a map, whose channels are cut into heads that each have their own places.
/// The map is zero outside its cells. Results do not depend on the number of threads.
struct Sampling {
  ImageShape shape;
  int64_t queries = 0;  ///< in each image
  int64_t heads = 0;
  int64_t points = 0;
  const float* map = nullptr;
  const float* places = nullptr;   ///< [batch, queries, heads, points, 2]: x and y, as shares of the map's sides
  const float* weights = nullptr;  ///< [batch, queries, heads, points]
};

/// output: [batch, queries, channels].
void sample(const Sampling& sampling, float* output);

/// Adds to the map's gradient, and sets the other two.
void sample_backward(const Sampling& sampling, const float* output_gradient, float* map_gradient,
                     float* places_gradient, float* weights_gradient);

}  // namespace lanner::kernels
