#pragma once

#include "lanner/train/composition.h"
#include "lanner/train/crop_shapes.h"

namespace lanner {

/// The pictures that a FrozenEncoder sees of a run's training images, and the crops of them that the run trains on.
/// An image's first view is the image as it is, and the others are augmented. They depend on neither the seed nor the
/// labels, so that runs share their features. All first views come before any second one. A recipe with no
/// views has no such limit: each of its crops is of a new picture.
class Views {
 public:
  /// Both must outlive it.
  Views(std::span<const LabelledImage> images, const Recipe& recipe);

  const CropShapes& shapes() const { return shapes_; }
  int64_t count() const { return std::ssize(order_) * std::max(1, recipe_->views); }
  Composition view(int64_t index) const;

  /// Crops come from only so many views from now on. At first they come from all.
  void use_first(int64_t count) { used_ = count; }
  /// The sample at this position of the run's stream. Half of them are around an object, and favour rare classes.
  Composition crop(uint64_t position) const { return crop(position, recipe_->augmentations); }
  Composition crop(uint64_t position, const Augmentations& augmentations) const;

 private:
  Composition new_view(const LabelledImage& image, const Augmentations& augmentations, uint64_t position) const;
  /// One of the views in use, of the image at this place in the order.
  int64_t draw_view(int64_t rank, Random& random) const;
  const Instance& draw_object(int64_t rank, size_t shape, Random& random) const;
  /// The part of a view in a window. It is mirrored if asked, where that is allowed.
  Composition cut(Composition view, int64_t index, cv::Rect window, uint64_t position, bool mirrors) const;
  void add_patches(Composition& crop) const;
  double weight_of(const Instance& object, const LabelledImage& image, size_t shape) const;

  std::span<const LabelledImage> images_;
  const Recipe* recipe_;
  CropShapes shapes_;
  std::vector<const LabelledImage*> order_;
  /// For each shape: of its objects in each image in that order, and in those before it.
  std::array<std::vector<double>, CropShapes::count> weights_so_far_;
  int64_t used_ = 0;
};

/// One view of one of `images`. The first has the number 0.
Composition view_of(const LabelledImage& image, int64_t number, std::span<const LabelledImage> images,
                    const Recipe& recipe);

/// The image as evaluation sees it.
Composition plain_view(const LabelledImage& image, SizeRule size);

}  // namespace lanner
