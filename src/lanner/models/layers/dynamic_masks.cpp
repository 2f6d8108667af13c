#include "lanner/models/layers/dynamic_masks.h"

#include <ATen/ops/cat.h>

#include "lanner/geometry/resample.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

/// Null masks are padding.
Tensor chunk_dice(const DynamicHead& head, const Tensor& logits, const std::vector<const Rle*>& masks) {
  const auto height = static_cast<int>(logits.size(1));
  const auto width = static_cast<int>(logits.size(2));
  const auto axis = [&](int cells, int pixels) {
    return strided_weights(cells, DynamicHead::stride, head.first_pixel, head.pixels, pixels);
  };
  const Tensor shares = at::empty({logits.size(0), int64_t{height} * width}, at::kFloat).zero_();
  std::vector<float> is_real;
  for (const Rle* mask : masks) {
    const std::span map(shares[std::ssize(is_real)].data_ptr<float>(), shares.size(1));
    if (mask != nullptr) add_resampled(*mask, axis(width, mask->size.width), axis(height, mask->size.height), map);
    is_real.push_back(mask != nullptr ? 1 : 0);
  }
  const Tensor wanted = to_device(shares.ge_(0.5), logits.device());
  const Tensor found = logits.flatten(1).sigmoid();
  const Tensor dice = 2 * (found * wanted).sum(1) / ((found * found).sum(1) + wanted.sum(1) + head.epsilon);
  return ((1 - dice) * upload(is_real, logits.device())).sum();
}

}  // namespace

Tensor dice_loss(const DynamicHead& head, const Tensor& features, const Tensor& rows,
                 const std::vector<std::vector<const Rle*>>& masks) {
  struct Chunk {
    size_t image;
    std::vector<const Rle*> masks;
  };
  // Each chunk is padded to its full size, and there is at least one, so every step needs the same memory.
  const int64_t spare_row = rows.size(0);
  std::vector<Chunk> chunks;
  std::vector<int64_t> order;
  int64_t row = 0;
  for (size_t image = 0; image < masks.size(); ++image) {
    const int64_t count = std::ssize(masks[image]);
    const int64_t least = image == 0 && spare_row == 0 ? 1 : count;
    for (int64_t i = 0; i < least || i % head.chunk != 0; ++i) {
      if (i % head.chunk == 0) chunks.push_back({image});
      chunks.back().masks.push_back(i < count ? masks[image][i] : nullptr);
      order.push_back(i < count ? row++ : spare_row);
    }
  }
  const Tensor padded = at::cat({rows, rows.new_ones({1, rows.size(1)})});
  const std::vector<Tensor> parts = padded.index_select(0, upload(order, rows.device())).split(head.chunk);
  const std::vector<Tensor> images = features.movedim(1, -1).unbind();

  Tensor total;
  for (size_t i = 0; i < chunks.size(); ++i) {
    const auto chunk_loss = [head, own = chunks[i].masks](const std::vector<Tensor>& inputs) {
      return chunk_dice(head, head.logits(inputs[0], inputs[1]), own);
    };
    const Tensor sum = recomputed(chunk_loss, std::vector{images[chunks[i].image], parts[i]});
    total = i == 0 ? sum : total + sum;
  }
  return total;
}

MaskSource dynamic_masks(const DynamicHead& head, const Tensor& features, const Tensor& rows, Size canvas) {
  const auto maps = [head, features, rows](int64_t image, int64_t first, int64_t count) {
    const at::NoGradGuard no_gradient;
    return head.logits(features[image].movedim(0, -1), rows[image].narrow(0, first, count)).sigmoid();
  };
  // The pixels that a cell stands for need not be in its middle.
  const float shift = static_cast<float>(2 * head.first_pixel + head.pixels - DynamicHead::stride) / 2;
  const std::vector frame{shift, shift, static_cast<float>(canvas.width) + shift,
                          static_cast<float>(canvas.height) + shift};
  return {maps, upload(frame, rows.device()).expand({rows.size(0), rows.size(1), 4})};
}

}  // namespace lanner
