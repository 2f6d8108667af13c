#include "lanner/models/families/rcnn/mask_head.h"

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <fmt/format.h>

#include "lanner/geometry/resample.h"
#include "lanner/ops/gradient.h"

namespace lanner::rcnn {
namespace {

constexpr int64_t mask_bins = 14;
constexpr int map_side = 2 * mask_bins;
constexpr int64_t chunk_rois_per_image = 16;

struct MaskRoi {
  int64_t row = 0;  ///< among the pooled RoIs
  Box box;
  int64_t label = 0;
  const Rle* mask = nullptr;  ///< null in padding
  float weight = 0;
};

Tensor wanted_maps(std::span<const MaskRoi> rois, bool aligned, Device device) {
  const auto along = [shift = aligned ? 0.5F : 0](float low, float high, int pixels) {
    return roi_weights(map_side, low - shift, high - shift, pixels);
  };
  constexpr size_t cells = size_t{map_side} * map_side;
  std::vector<float> maps(rois.size() * cells);
  for (size_t i = 0; i < rois.size(); ++i) {
    const auto& [row, box, label, mask, weight] = rois[i];
    if (mask == nullptr) continue;
    add_resampled(*mask, along(box.x1, box.x2, mask->size.width), along(box.y1, box.y2, mask->size.height),
                  std::span(maps).subspan(i * cells, cells));
  }
  return upload(maps, device, {-1, map_side, map_side});
}

}  // namespace

MaskHead::MaskHead(Parameters& store, const Options& options, int64_t classes) : options_(options) {
  const int64_t width = options.mask_width;
  const auto deviation = [&](int64_t taps) { return std::sqrt(2 / static_cast<double>(taps * width)); };
  for (int i = 0; i < 4; ++i) {
    convs_.push_back(add_layer(store, fmt::format("roi_heads.mask_head.{}.0", i),
                               {width, i == 0 ? options.channels : width, 3, 3}, deviation(9)));
  }
  upsampler_ = add_layer(store, "roi_heads.mask_predictor.conv5_mask", {width, width, 2, 2}, deviation(4));
  logits_ = add_layer(store, "roi_heads.mask_predictor.mask_fcn_logits", {1 + classes, width, 1, 1}, 0.01);
  mark_by_class(logits_, 1);
  store.mark_optional("roi_heads.mask_", "mask head");
}

Tensor MaskHead::run(Tensor pooled, const Tensor& labels, Kernels kernels) const {
  for (const Layer& conv : convs_) pooled = conv2d(pooled, conv.with_relu(), 1, kernels);
  const Tensor cells = transposed_conv2d(pooled, upsampler_.with_relu(), kernels).movedim(1, -1).flatten(1, 2);
  const Tensor weights = logits_.weight->value.flatten(1).index_select(0, labels).unsqueeze(2);
  return cells.bmm(weights.to(cells.dtype())).to(at::kFloat).view({-1, map_side, map_side}) +
         logits_.bias->value.index_select(0, labels).view({-1, 1, 1});
}

Tensor MaskHead::loss(const Pyramid& pyramid, const std::vector<std::vector<Example>>& rois,
                      std::span<const RcnnTargets* const> targets, Kernels kernels) const {
  const int64_t quota = options_.mask_rois;
  std::vector<float> corners(4 * quota * rois.size());
  std::vector<MaskRoi> chosen;
  for (int64_t image = 0; image < std::ssize(rois); ++image) {
    const Scene& scene = targets[image]->scene;
    std::vector<Example> own = rois[image];
    std::erase_if(own, [&](const Example& roi) { return roi.label == 0 || scene.mask_of(roi.object) == nullptr; });
    scene.random("masks").keep_some(own, quota, [](const Example& roi) { return roi.id; });
    int64_t row = image * quota;
    for (const Example& roi : own) {
      std::ranges::copy(std::array{roi.box.x1, roi.box.y1, roi.box.x2, roi.box.y2}, &corners[4 * row]);
      chosen.push_back({row++, roi.box, roi.label, scene.mask_of(roi.object), 1 / static_cast<float>(own.size())});
    }
  }

  // Every step pools its whole quota and holds one full chunk, so it needs the same memory. Only chunks with a real RoI
  // are run.
  const Device device = pyramid.levels[0].device();
  const int64_t chunk = std::min(quota, chunk_rois_per_image) * std::ssize(rois);
  const int64_t chunks = std::max<int64_t>(1, (std::ssize(chosen) + chunk - 1) / chunk);
  chosen.resize(std::max(chunks * chunk, quota * std::ssize(rois)));
  std::vector<int64_t> rows;
  for (const MaskRoi& roi : chosen) rows.push_back(roi.row);
  const Tensor pooled = pool_rois(pyramid, upload(corners, device, {-1, quota, 4}), mask_bins, options_, kernels);
  const auto parts = pooled.movedim(1, -1).index_select(0, upload(rows, device)).split(chunk);

  Tensor total;
  for (int64_t i = 0; i < chunks; ++i) {
    const auto first = chosen.begin() + i * chunk;
    const auto chunk_loss = [this, kernels, device, own = std::vector(first, first + chunk)](const Tensor& part) {
      std::vector<int64_t> labels;
      std::vector<float> weights;
      for (const MaskRoi& roi : own) {
        labels.push_back(roi.label);
        weights.push_back(roi.weight);
      }
      const Tensor logits = run(part.movedim(-1, 1), upload(labels, device), kernels);
      const Tensor losses = at::binary_cross_entropy_with_logits(
          logits, wanted_maps(own, options_.conventions.aligned_rois, device), {}, {}, at::Reduction::None);
      return (losses.mean({1, 2}) * upload(weights, device)).sum();
    };
    // The backward pass begins with the last chunk, so that one need not be recomputed.
    const Tensor sum = recomputed_if(i + 1 < chunks, chunk_loss, parts[i]);
    total = i == 0 ? sum : total + sum;
  }
  return total;
}

MaskSource MaskHead::masks(const Pyramid& pyramid, const Detections& detections, Kernels kernels) const {
  const auto maps = [this, pyramid, boxes = detections.boxes, classes = detections.class_indices, kernels](
                        int64_t image, int64_t first, int64_t count) {
    const at::NoGradGuard no_gradient;
    Pyramid own = pyramid;
    for (Tensor& level : own.levels) level = level.narrow(0, image, 1);
    const Tensor pooled =
        pool_rois(own, boxes[image].narrow(0, first, count).unsqueeze(0), mask_bins, options_, kernels);
    return run(pooled, classes[image].narrow(0, first, count) + 1, kernels).sigmoid();
  };
  return {maps, detections.boxes};
}

}  // namespace lanner::rcnn
