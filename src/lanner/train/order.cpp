#include "lanner/train/order.h"

#include <map>
#include <numeric>

namespace lanner {

std::vector<Draw> Order::stream(int64_t first_step, int64_t steps) {
  std::vector<Draw> draws;
  for (int64_t position = first_step * recipe_->batch; position < (first_step + steps) * recipe_->batch; ++position) {
    if (const int64_t epoch = position / std::ssize(images_); std::exchange(epoch_, epoch) != epoch) {
      shuffled_.resize(images_.size());
      std::iota(shuffled_.begin(), shuffled_.end(), 0);
      Random(recipe_->seed, epoch, "order").shuffle(shuffled_);
    }
    draws.push_back({position, &images_[shuffled_[position % images_.size()]]});
  }
  return draws;
}

void Order::arrange_window(int64_t first_step, int64_t steps) {
  batches_.clear();
  const auto add = [&](std::vector<Draw>& batch, const Draw& draw) {
    batch.push_back(draw);
    if (std::ssize(batch) == recipe_->batch) batches_.push_back(std::exchange(batch, {}));
  };
  std::map<Size, std::vector<Draw>> filling;
  for (const Draw& draw : stream(first_step, steps))
    add(filling[canvas_for(draw.image->file.size, recipe_->model.size)], draw);
  std::vector<Draw> mixed;
  for (const auto& [canvas, rest] : filling) {
    for (const Draw& draw : rest) add(mixed, draw);
  }
  std::ranges::sort(batches_, {}, [](const std::vector<Draw>& batch) {
    return std::ranges::min(batch, {}, &Draw::position).position;
  });
}

std::vector<Draw> Order::batch_of(int64_t step) {
  constexpr int64_t fewest_steps = 32;
  if (recipe_->batching != Batching::canvas) return stream(step, 1);
  const int64_t steps = std::max(fewest_steps, (std::ssize(images_) - 1) / recipe_->batch + 1);
  if (const int64_t window = step / steps; std::exchange(window_, window) != window)
    arrange_window(window * steps, steps);
  return batches_[step % steps];
}

}  // namespace lanner
