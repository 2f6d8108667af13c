#pragma once

#include <functional>
#include <vector>

#include "lanner/models/detector.h"

namespace lanner {

/// A head whose weights are predicted for each instance, and which draws its mask over the whole canvas at stride 4.
struct DynamicHead {
  static constexpr int stride = 4;

  /// One image's features [h, w, C], and a row for each instance [n, D] -> logits [n, H / 4, W / 4].
  std::function<Tensor(const Tensor& features, const Tensor& rows)> logits;
  /// A cell stands for `pixels` pixels a side, from this one of its four on. It is set if half of them are.
  int first_pixel = 0;
  int pixels = 1;
  double epsilon = 0;  ///< in the dice loss's divisor
  int64_t chunk = 32;  ///< instances at a time
};

/// The summed dice loss, in chunks, so that its memory does not depend on the number of instances.
/// features: [N, C, h, w]. `rows` has one for each of the images' masks in turn, and may have none.
Tensor dice_loss(const DynamicHead& head, const Tensor& features, const Tensor& rows,
                 const std::vector<std::vector<const Rle*>>& masks);

/// The masks of detections with these rows: [N, K, D].
MaskSource dynamic_masks(const DynamicHead& head, const Tensor& features, const Tensor& rows, Size canvas);

}  // namespace lanner
