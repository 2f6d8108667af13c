#include "lanner/kernels/sampling.h"

#include <algorithm>

#include "lanner/kernels/parallel.h"

namespace lanner::kernels {
namespace {

/// One of the four cells around a place.
struct Corner {
  int64_t offset;
  float share;
  float by_x;  ///< the share's derivatives, in cells
  float by_y;
};

/// Visits those that exist. A place that is NaN has none.
template <typename Visit>
void for_corners(const ImageShape& shape, int64_t image, const float* place, const Visit& visit) {
  const float x = place[0] * static_cast<float>(shape.width) + 0.5F;
  const float y = place[1] * static_cast<float>(shape.height) + 0.5F;
  const bool near =
      x > 0 && x < static_cast<float>(shape.width + 1) && y > 0 && y < static_cast<float>(shape.height + 1);
  if (!near) return;
  const auto right = static_cast<int64_t>(x);
  const auto below = static_cast<int64_t>(y);
  const float rest_x = x - static_cast<float>(right);
  const float rest_y = y - static_cast<float>(below);
  for (int64_t row = std::max<int64_t>(below - 1, 0); row <= std::min(below, shape.height - 1); ++row) {
    for (int64_t column = std::max<int64_t>(right - 1, 0); column <= std::min(right, shape.width - 1); ++column) {
      const float across = column == right ? rest_x : 1 - rest_x;
      const float down = row == below ? rest_y : 1 - rest_y;
      visit(Corner{shape.offset(image, row, column), across * down, column == right ? down : -down,
                   row == below ? across : -across});
    }
  }
}

void add_scaled(const float* __restrict from, float scale, int64_t count, float* __restrict to) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] += scale * from[i];
}

}  // namespace

void sample(const Sampling& sampling, float* output) {
  const auto& [shape, queries, heads, points, map, places, weights] = sampling;
  const int64_t width = shape.channels / heads;
  run_ranges(shape.batch * queries, 32, [&](int64_t first, int64_t end) {
    std::fill(output + first * shape.channels, output + end * shape.channels, 0.0F);
    for (int64_t query = first; query < end; ++query) {
      const int64_t image = query / queries;
      for (int64_t head = 0, point = query * heads * points; head < heads; ++head) {
        float* sums = output + query * shape.channels + head * width;
        for (const int64_t last = point + points; point < last; ++point) {
          for_corners(shape, image, places + 2 * point, [&](const Corner& corner) {
            add_scaled(map + corner.offset + head * width, weights[point] * corner.share, width, sums);
          });
        }
      }
    }
  });
}

void sample_backward(const Sampling& sampling, const float* output_gradient, float* map_gradient,
                     float* places_gradient, float* weights_gradient) {
  const auto& [shape, queries, heads, points, map, places, weights] = sampling;
  const int64_t width = shape.channels / heads;
  // Heads have channels of their own, so no two tasks add to one value.
  constexpr int64_t task_heads = 8;
  const int64_t parts = divide_up(heads, task_heads);
  run_tasks(shape.batch * parts, 0, [&](int64_t task, float*) {
    const int64_t image = task / parts;
    const int64_t first_head = task % parts * task_heads;
    for (int64_t query = image * queries; query < (image + 1) * queries; ++query) {
      for (int64_t head = first_head; head < std::min(heads, first_head + task_heads); ++head) {
        const float* gradient = output_gradient + query * shape.channels + head * width;
        for (int64_t point = (query * heads + head) * points, last = point + points; point < last; ++point) {
          float by_weight = 0;
          float by_x = 0;
          float by_y = 0;
          for_corners(shape, image, places + 2 * point, [&](const Corner& corner) {
            const float* values = map + corner.offset + head * width;
            float product = 0;
#pragma omp simd reduction(+ : product)
            for (int64_t c = 0; c < width; ++c) product += gradient[c] * values[c];
            by_weight += product * corner.share;
            by_x += product * corner.by_x;
            by_y += product * corner.by_y;
            add_scaled(gradient, weights[point] * corner.share, width, map_gradient + corner.offset + head * width);
          });
          weights_gradient[point] = by_weight;
          places_gradient[2 * point] = by_x * weights[point] * static_cast<float>(shape.width);
          places_gradient[2 * point + 1] = by_y * weights[point] * static_cast<float>(shape.height);
        }
      }
    }
  });
}

}  // namespace lanner::kernels
