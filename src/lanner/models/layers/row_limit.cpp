#include "lanner/models/layers/row_limit.h"

#include <ATen/ops/maximum.h>

namespace lanner {
namespace {

bool leaves_some_out(const Limited& limited, int64_t rows, double least_score, int64_t enough_rows) {
  const Tensor& scores = limited.found.scores;
  Tensor cutoff = scores.size(1) == rows ? scores.select(1, -1) : scores.new_zeros({scores.size(0)});
  if (limited.cutoff) cutoff = at::maximum(cutoff, limited.cutoff());
  Tensor lacks = cutoff.ge(least_score);
  if (enough_rows > 0) lacks = lacks.logical_and(scores.ge(cutoff.unsqueeze(1)).sum(1).lt(enough_rows));
  return values_of<int64_t>(download(lacks.sum()))[0] > 0;
}

}  // namespace

Detections with_enough_rows(const ImageBatch& images, int64_t usual, double floor,
                            const std::function<Limited(RowLimit)>& choose) {
  constexpr int64_t growth = 4;
  const int64_t first = std::max(usual, images.detection_limit);
  const int64_t highest = std::max<int64_t>(6400, growth * first);
  for (int64_t limit = first;; limit = std::min(highest, growth * limit)) {
    const int64_t rows = images.with_spare_rows ? limit + limit / 2 : limit;
    Limited limited = choose({limit, rows});
    Detections& found = limited.found;
    found.first_limit = first;
    found.is_cut_short = images.complete_from &&
                         leaves_some_out(limited, rows, std::max(*images.complete_from, floor), images.enough_rows);
    if (!found.is_cut_short || limit == highest) return std::move(found);
  }
}

}  // namespace lanner
