#pragma once

#include "lanner/train/composition.h"
#include "lanner/train/recipe.h"

namespace lanner {

/// The pictures that a FrozenEncoder sees of a run's training images, and the crops of them that the run trains on.
/// An image's first view is the image as it is, and the others are augmented. They depend on neither the seed nor the
/// labels, so that runs share their features. All first views come before any second one.
class Views {
 public:
  /// Both must outlive it.
  Views(std::span<const LabelledImage> images, const Recipe& recipe);

  int64_t count() const { return std::ssize(order_) * std::max(1, recipe_->views); }
  Composition view(int64_t index) const;

  /// Crops come from only so many views from now on. At first they come from all.
  void use_first(int64_t count) { used_ = count; }
  /// The sample at this position of the run's stream. Half of them are around an object, and favour rare classes.
  Composition crop(uint64_t position) const;

 private:
  double weight_of(const Instance& object, const LabelledImage& image) const;

  std::span<const LabelledImage> images_;
  const Recipe* recipe_;
  int crop_side_;
  std::vector<const LabelledImage*> order_;
  std::vector<double> class_counts_;
  std::vector<double> weights_so_far_;  ///< of the objects of each image in that order, and of those before it
  int64_t used_ = 0;
};

/// The image as evaluation sees it.
Composition plain_view(const LabelledImage& image, SizeRule size);

/// The side of the square crops: large enough for nearly every object, within limits.
int crop_side(std::span<const LabelledImage> images, SizeRule size);

/// What `measure` gives for the box at this quantile of all objects' boxes, in canvas pixels. 0 if there are none.
double object_quantile(std::span<const LabelledImage> images, SizeRule size, double quantile,
                       double (*measure)(const Box&));

}  // namespace lanner
