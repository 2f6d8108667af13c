#pragma once

#include "lanner/outlining/outliner.h"

// From one picture's boxes to masks that are fit to be labels.
namespace lanner {

/// On real labels, 1,024 gave masks no more than 0.01 better in IoU, for over four times the work.
constexpr int outlining_side = 512;

/// The ellipse that fills an object's box, upright or turned: the best guess without a look at the picture.
Polygon ellipse_in(const Instance& object, Size image);

/// A mask as a label for the object, inside its turned box if it has one. It is outlines with few corners where those
/// lose little, and never empty.
Mask as_label(const Rle& mask, const Instance& object);

/// The least scale at which an image may be decoded for these objects.
double scale_for(std::span<const Instance> objects, Size image);

/// A label's mask for each object. `picture` and `size` are as for Outliner::embed.
std::vector<Mask> masks_for(const Outliner& outliner, const cv::Mat& picture, Size size,
                            std::span<const Instance> objects, const Observer& observer);

}  // namespace lanner
