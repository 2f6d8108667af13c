#include "lanner/models/families/quick/refinement.h"

#include <ATen/ops/cat.h>

#include "lanner/ops/nms.h"

namespace lanner::quick {

Tensor without_nan(const Tensor& boxes) { return boxes.masked_fill(boxes.abs().lt(6e4).logical_not(), 0); }

Refinement::Refinement(const Refiner& refiner, int rounds, Maps maps, Tensor cell_boxes, const Execution& execution,
                       bool remembers)
    : refiner_(refiner),
      rounds_(rounds),
      maps_(std::move(maps)),
      cell_boxes_(std::move(cell_boxes)),
      execution_(execution) {
  if (!remembers) return;
  boxes_ = cell_boxes_.new_empty(cell_boxes_.sizes());
  judgements_ = cell_boxes_.new_empty(cell_boxes_.sizes().slice(0, 2));
  is_known_.resize(judgements_.numel());
}

std::pair<Tensor, Tensor> Refinement::computed_for(const Tensor& cells) const {
  constexpr int64_t boxes_at_once = 1200;
  std::vector<Tensor> parts =
      gather_rows(cell_boxes_, cells).split(execution_.fixed_calls ? cells.size(1) : boxes_at_once, 1);
  std::vector<Tensor> judgements(parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    for (int round = 0; round < rounds_; ++round)
      std::tie(parts[i], judgements[i]) = refiner_(maps_, without_nan(parts[i]), execution_);
  }
  return {at::cat(parts, 1), at::cat(judgements, 1)};
}

Tensor Refinement::new_among(const Tensor& cells) {
  const Tensor dense = cells.contiguous();
  std::vector<std::vector<int64_t>> by_image(cells.size(0));
  size_t most = 0;
  for (int64_t image = 0; image < cells.size(0); ++image) {
    for (const int64_t cell : values_of<int64_t>(dense).subspan(image * cells.size(1), cells.size(1))) {
      auto is_known = is_known_[image * cell_boxes_.size(1) + cell];
      if (!is_known) by_image[image].push_back(cell);
      is_known = true;
    }
    most = std::max(most, by_image[image].size());
  }
  std::vector<int64_t> all;
  for (std::vector<int64_t>& own : by_image) {
    own.resize(most);
    all.insert(all.end(), own.begin(), own.end());
  }
  return most == 0 ? Tensor() : upload(all, at::kCPU, {cells.size(0), -1});
}

std::pair<Tensor, Tensor> Refinement::of(const Tensor& cells) {
  if (is_known_.empty()) return computed_for(cells);
  if (const Tensor fresh = new_among(cells); fresh.defined()) {
    const auto [boxes, judgements] = computed_for(fresh);
    boxes_.scatter_(1, fresh.unsqueeze(2).expand_as(boxes), boxes);
    judgements_.scatter_(1, fresh, judgements);
  }
  return {gather_rows(boxes_, cells), gather_rows(judgements_, cells)};
}

}  // namespace lanner::quick
