#pragma once

#include <opencv2/core/mat.hpp>

#include "lanner/export/exporter.h"
#include "lanner/models/detector.h"

namespace lanner::exporting {

/// One image's detections as an exported file gives them, best first.
struct Rows {
  Tensor boxes;      ///< [K, 4]
  Tensor labels;     ///< int64 [K]
  Tensor scores;     ///< [K]
  Tensor masks;      ///< probabilities [K, M, M], relative to the box; undefined for a model without them
  Tensor keypoints;  ///< [K, P, 3], likewise
  Tensor obb;        ///< [K, 5], likewise: a canonical OrientedBox, with its angle in degrees
};

/// The outputs that follow those of every model, by their names in a file.
constexpr std::array<std::pair<const char*, Tensor Rows::*>, 3> shape_outputs{
    {{"masks", &Rows::masks}, {"keypoints", &Rows::keypoints}, {"obb", &Rows::obb}}};

/// A row of Rows::obb.
OrientedBox obb_at(const Tensor& obb, int64_t row);

struct RowOptions {
  int64_t most = 0;         ///< 0 for the model's own limit
  int64_t mask_side = 112;  ///< for masks that the model draws over the whole image
};

inline RowOptions row_options(const ExportForm& form) {
  return {form.most_detections, form.profile == Profile::epd ? epd::mask_side : RowOptions().mask_side};
}

/// All the rows of one image, used or not. Boxes are in canvas pixels, and keypoints and oriented boxes in the image's.
/// This is recorded. image_from_canvas: [4], the scales for a box.
Rows padded_rows(const Detections& detections, const ImageBatch& images, const Tensor& image_from_canvas,
                 const RowOptions& options, int64_t image = 0);

/// Only the used rows, with their boxes stretched from the image's extent to `size`.
Rows used_rows(const Detections& detections, const ImageBatch& images, const RowOptions& options, Size size);

/// An 8-bit RGB picture in the top left corner of a canvas.
ImageBatch batch_of(const cv::Mat& picture, Size canvas);

}  // namespace lanner::exporting
