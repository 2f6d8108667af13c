#pragma once

#include <span>
#include <vector>

#include "lanner/train/recipe.h"

namespace lanner {

/// A place in the endless stream of shuffled epochs, which keys the sample's random numbers, and the image there.
struct Draw {
  int64_t position = 0;
  const LabelledImage* image = nullptr;
};

/// Which samples make each step: a pure function of the images, the recipe and the step.
///
/// Under Batching::canvas, the stream is cut into windows of an epoch, or of 32 steps if that is more. In a window each
/// canvas's samples make whole batches, and only what is left of them makes mixed ones. Batches follow each other as
/// their first samples do, so every window has just the samples that it has under Batching::shuffled.
class Order {
 public:
  /// Both must outlive it.
  Order(std::span<const LabelledImage> images, const Recipe& recipe) : images_(images), recipe_(&recipe) {}

  std::vector<Draw> batch_of(int64_t step);

 private:
  std::vector<Draw> stream(int64_t first_step, int64_t steps);
  void arrange_window(int64_t first_step, int64_t steps);

  std::span<const LabelledImage> images_;
  const Recipe* recipe_;
  int64_t epoch_ = -1;
  std::vector<int> shuffled_;
  int64_t window_ = -1;
  std::vector<std::vector<Draw>> batches_;
};

}  // namespace lanner
