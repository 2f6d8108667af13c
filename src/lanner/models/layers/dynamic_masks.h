#pragma once

#include <functional>
#include <vector>

#include "lanner/models/detector.h"

namespace lanner {

/// A head whose weights are predicted for each instance, and which draws its mask over the whole canvas at stride 4.
struct DynamicHead {
  static constexpr int stride = 4;

  /// Features [N, h, w, C], and a row for each instance [N, n, D] -> logits [N x n, H / 4, W / 4].
  std::function<Tensor(const Tensor& features, const Tensor& rows)> logits;
  /// A cell stands for `pixels` pixels a side, from this one of its four on. It is set if half of them are.
  int first_pixel = 0;
  int pixels = 1;
  double epsilon = 0;  ///< in the dice loss's divisor
  int64_t chunk = 32;  ///< instances at a time; a device takes twice as many, of every image
};

/// A place in a chunk of instances.
struct MaskSlot {
  static constexpr int64_t spare = -1;

  int64_t image = 0;
  int64_t instance = spare;  ///< among its image's masks
};

/// The summed dice loss, in chunks, so that its memory does not depend on the number of instances.
/// features: [N, C, h, w]. `rows_at` gives [slots, D], with any finite row for a spare slot.
Tensor dice_loss(const DynamicHead& head, const Tensor& features, const std::vector<std::vector<const Rle*>>& masks,
                 const std::function<Tensor(const std::vector<MaskSlot>&)>& rows_at);

/// The masks of detections with these rows: [N, K, D].
MaskSource dynamic_masks(const DynamicHead& head, const Tensor& features, const Tensor& rows, Size canvas);

}  // namespace lanner
