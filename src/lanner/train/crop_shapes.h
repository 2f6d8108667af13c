#pragma once

#include <array>

#include "lanner/train/recipe.h"

namespace lanner {

/// The shapes of a run's crops. Most are a small square. Where objects are too long for that, some steps take crops
/// that are wider, higher or both, since a model that has only seen pieces of an object finds only pieces.
class CropShapes {
 public:
  static constexpr size_t count = 4;
  static constexpr size_t square = 0;

  CropShapes(std::span<const LabelledImage> images, const Recipe& recipe);

  Size size_of(size_t shape) const { return sizes_[shape]; }
  /// The shape for crops around this object.
  size_t shape_for(const Instance& object, const LabelledImage& image) const;
  /// How often crops are around it, relative to others. Rare classes and sparse images are favoured.
  double weight_of(const Instance& object, const LabelledImage& image) const;
  /// The shape of one step's crops. Each comes as often as its objects do.
  size_t draw(Random random) const;

  bool are_all_square() const { return shares_[square] == 1; }
  Size largest() const;
  double mean_pixels() const;

 private:
  SizeRule size_;
  bool turns_;
  std::vector<double> class_counts_;
  std::array<Size, count> sizes_;
  std::array<double, count> shares_{1, 1, 1, 1};  ///< of the steps
};

/// What `measure` gives for the box at this quantile of all objects' boxes, in canvas pixels. 0 if there are none.
double object_quantile(std::span<const LabelledImage> images, SizeRule size, double quantile,
                       double (*measure)(const Box&));

}  // namespace lanner
