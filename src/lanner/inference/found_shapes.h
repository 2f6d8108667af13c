#pragma once

#include "lanner/dataset/dataset.h"
#include "lanner/models/description.h"
#include "lanner/runtime/tensor.h"

// From the rows of a model, or of its exported file, to the shapes of an Instance.
namespace lanner {

/// points: [P, 3], of which the class's own come first. They are kept within the image.
std::shared_ptr<const Pose> pose_in(const Tensor& points, const Class& kind, const Affine& image_from_frame,
                                    Size image);

/// Gives it this oriented box, and its bounds as its box.
void orient(Instance& object, const OrientedBox& box, Size image);

/// Host memory for the masks or points of `rows` detections in each of a micro-batch's images.
int64_t found_shapes_bytes(const ModelDescription& model, std::span<const ImageFile* const> images, int64_t rows,
                           int micro_batch);

}  // namespace lanner
