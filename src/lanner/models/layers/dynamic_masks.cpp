#include "lanner/models/layers/dynamic_masks.h"

#include <map>
#include <set>

#include "lanner/geometry/resample.h"
#include "lanner/kernels/parallel.h"
#include "lanner/ops/gradient.h"

namespace lanner {
namespace {

using Masks = std::vector<const Rle*>;

/// Each distinct mask of some images, drawn once at the logits' resolution. A device gets a round number of maps.
class DrawnMasks {
 public:
  DrawnMasks(const DynamicHead& head, std::span<const Masks> images, Size cells, Device device) {
    int64_t most = 1;
    for (const Masks& masks : images) {
      for (const Rle* mask : masks) rows_.try_emplace(mask, std::ssize(rows_));
      most = std::max(most, std::ssize(std::set(masks.begin(), masks.end())));
    }
    const int64_t maps = device.is_cpu() ? std::ssize(rows_) : 1 + std::ssize(images) * kernels::round_up(most, 8);
    const Tensor host = transfer_buffer({maps, pixel_count(cells)}, at::kByte, device);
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

Tensor dice_loss(const DynamicHead& head, const Tensor& features, const std::vector<Masks>& masks,
                 const std::function<Tensor(const std::vector<MaskSlot>&)>& rows_at) {
  struct Chunk {
    int64_t first_image;
    Masks masks;
  };
  // On a CPU an image at a time, which needs little padding. On a device all at once, which needs fewer launches.
  const int64_t together = features.is_cpu() ? 1 : features.size(0);
  const int64_t chunk_size = features.is_cpu() ? head.chunk : 2 * head.chunk;
  // Each chunk is padded to its full size, and there is at least one, so every step needs the same memory.
  std::vector<Chunk> chunks;
  std::vector<MaskSlot> slots;
  for (int64_t first = 0; first < features.size(0); first += together) {
    int64_t most = chunks.empty() && first + together == features.size(0) ? 1 : 0;
    for (const Masks& own : std::span(masks).subspan(first, together)) most = std::max(most, std::ssize(own));
    for (int64_t start = 0; start < most; start += chunk_size) {
      Chunk& chunk = chunks.emplace_back(first);
      for (int64_t image = first; image < first + together; ++image) {
        for (int64_t instance = start; instance < start + chunk_size; ++instance) {
          const bool is_real = instance < std::ssize(masks[image]);
          slots.push_back({image, is_real ? instance : MaskSlot::spare});
          chunk.masks.push_back(is_real ? masks[image][instance] : nullptr);
        }
      }
    }
  }
  const std::vector<Tensor> rows = rows_at(slots).unflatten(0, {-1, together, chunk_size}).unbind();
  const std::vector<Tensor> images = features.movedim(1, -1).split(together);

  // A head may enlarge its maps, so their size is known only once it has run.
  const auto drawn = std::make_shared<std::map<int64_t, DrawnMasks>>();
  // A copy for each chunk would grow with the square of the objects.
  const auto kept = std::make_shared<const std::vector<Masks>>(masks);
  Tensor total;
  for (size_t i = 0; i < chunks.size(); ++i) {
    const auto chunk_loss = [head, drawn, kept, together, chunk = chunks[i]](const std::vector<Tensor>& inputs) {
      const auto all = std::span(*kept).subspan(chunk.first_image, together);
      const Tensor logits = head.logits(inputs[0], inputs[1]);
      const Size cells{static_cast<int>(logits.size(2)), static_cast<int>(logits.size(1))};
      const DrawnMasks& maps = drawn->try_emplace(chunk.first_image, head, all, cells, logits.device()).first->second;
      return chunk_dice(head, logits, maps, chunk.masks);
    };
    const Tensor sum = recomputed(chunk_loss, std::vector{images[chunks[i].first_image / together], rows[i]});
    total = i == 0 ? sum : total + sum;
  }
  return total;
}

MaskSource dynamic_masks(const DynamicHead& head, const Tensor& features, const Tensor& rows, Size canvas) {
  const auto maps = [head, features, rows](int64_t image, const PickRows& pick) {
    const at::NoGradGuard no_gradient;
    return head.logits(features.narrow(0, image, 1).movedim(1, -1), pick(rows[image]).unsqueeze(0)).sigmoid();
  };
  // The pixels that a cell stands for need not be in its middle.
  const float shift = static_cast<float>(2 * head.first_pixel + head.pixels - DynamicHead::stride) / 2;
  const std::vector frame{shift, shift, static_cast<float>(canvas.width) + shift,
                          static_cast<float>(canvas.height) + shift};
  return {maps, upload(frame, rows.device()).expand({rows.size(0), rows.size(1), 4})};
}

}  // namespace lanner
