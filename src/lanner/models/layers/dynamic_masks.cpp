#include "lanner/models/layers/dynamic_masks.h"

#include <ATen/ops/cat.h>

#include <map>

#include "lanner/geometry/resample.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

/// Each distinct mask of one image, drawn once at the logits' resolution.
class DrawnMasks {
 public:
  DrawnMasks(const DynamicHead& head, const std::vector<const Rle*>& masks, Size cells, Device device) {
    for (const Rle* mask : masks) rows_.try_emplace(mask, std::ssize(rows_));
    const Tensor host = at::empty({std::ssize(rows_), pixel_count(cells)}, at::kByte);
    const auto axis = [&](int count, int pixels) {
      return strided_weights(count, DynamicHead::stride, head.first_pixel, head.pixels, pixels);
    };
    std::vector<float> shares;
    for (const auto& [mask, row] : rows_) {
      shares.assign(host.size(1), 0);
      if (mask != nullptr)
        add_resampled(*mask, axis(cells.width, mask->size.width), axis(cells.height, mask->size.height), shares);
      std::ranges::transform(shares, host.data_ptr<uint8_t>() + row * host.size(1),
                             [](float share) { return share >= 0.5F; });
    }
    maps_ = to_device(host, device);
  }

  /// Bytes of 0 and 1, [masks, cells]. A null mask is empty.
  Tensor maps_of(const std::vector<const Rle*>& masks) const {
    std::vector<int64_t> rows;
    for (const Rle* mask : masks) rows.push_back(rows_.at(mask));
    return maps_.index_select(0, upload(rows, maps_.device()));
  }

 private:
  std::map<const Rle*, int64_t> rows_{{nullptr, 0}};
  Tensor maps_;
};

/// Null masks are padding.
Tensor chunk_dice(const DynamicHead& head, const Tensor& logits, const DrawnMasks& drawn,
                  const std::vector<const Rle*>& masks) {
  std::vector<float> is_real;
  for (const Rle* mask : masks) is_real.push_back(mask != nullptr ? 1 : 0);
  const Tensor wanted = drawn.maps_of(masks).to(at::kFloat);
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
  const int64_t chunk_size = features.is_cpu() ? head.chunk : 4 * head.chunk;  // fewer launches
  const int64_t spare_row = rows.size(0);
  std::vector<Chunk> chunks;
  std::vector<int64_t> order;
  int64_t row = 0;
  for (size_t image = 0; image < masks.size(); ++image) {
    const int64_t count = std::ssize(masks[image]);
    const int64_t least = image == 0 && spare_row == 0 ? 1 : count;
    for (int64_t i = 0; i < least || i % chunk_size != 0; ++i) {
      if (i % chunk_size == 0) chunks.push_back({image});
      chunks.back().masks.push_back(i < count ? masks[image][i] : nullptr);
      order.push_back(i < count ? row++ : spare_row);
    }
  }
  const Tensor padded = at::cat({rows, rows.new_ones({1, rows.size(1)})});
  const std::vector<Tensor> parts = padded.index_select(0, upload(order, rows.device())).split(chunk_size);
  const std::vector<Tensor> images = features.movedim(1, -1).unbind();

  // A head may enlarge its maps, so their size is known only once it has run.
  const auto drawn = std::make_shared<std::map<size_t, DrawnMasks>>();
  Tensor total;
  for (size_t i = 0; i < chunks.size(); ++i) {
    const auto chunk_loss = [head, drawn, chunk = chunks[i],
                             all = masks[chunks[i].image]](const std::vector<Tensor>& inputs) {
      const Tensor logits = head.logits(inputs[0], inputs[1]);
      const Size cells{static_cast<int>(logits.size(2)), static_cast<int>(logits.size(1))};
      return chunk_dice(head, logits, drawn->try_emplace(chunk.image, head, all, cells, logits.device()).first->second,
                        chunk.masks);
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
