#include "lanner/models/families/rcnn/roi_heads.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include "lanner/geometry/resample.h"
#include "lanner/ops/gradient.h"
#include "lanner/ops/nms.h"

namespace lanner::rcnn {
namespace {

constexpr int64_t box_bins = 7;
/// An RoI's scores sum to 1, so no more of its classes than this can pass the threshold.
constexpr int64_t most_classes_per_roi = 19;

/// Each image's valid proposals, in one copy from the device.
std::vector<std::vector<Example>> on_host(const Proposals& proposals) {
  const auto column = [](const Tensor& values) { return values.unsqueeze(2).to(at::kDouble); };
  const Tensor packed =
      download(at::cat({proposals.boxes.to(at::kDouble), column(proposals.anchor_ids), column(proposals.valid)}, 2));
  const auto rows = packed.accessor<double, 3>();
  std::vector<std::vector<Example>> images(rows.size(0));
  for (int64_t image = 0; image < rows.size(0); ++image) {
    for (int64_t row = 0; row < rows.size(1) && rows[image][row][5] != 0; ++row) {
      const auto value = [&](int64_t index) { return static_cast<float>(rows[image][row][index]); };
      images[image].push_back({static_cast<int64_t>(rows[image][row][4]), {value(0), value(1), value(2), value(3)}});
    }
  }
  return images;
}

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

std::vector<std::vector<Example>> sample_rois_on_host(const Proposals& proposals,
                                                      std::span<const RcnnTargets* const> targets, Quota quota) {
  std::vector<std::vector<Example>> images = on_host(proposals);
  for (size_t i = 0; i < images.size(); ++i) images[i] = sample_rois(std::move(images[i]), targets[i]->scene, quota);
  return images;
}

void mark_by_class(const Layer& layer, int64_t rows) {
  for (Parameter* parameter : {layer.weight, layer.bias}) {
    parameter->per_class = true;
    parameter->rows_per_class = parameter->background_rows = rows;
  }
}

Tensor pool_rois(const Pyramid& pyramid, const Tensor& boxes, int64_t bins, const Options& options, Kernels kernels) {
  const Tensor widths = (boxes.select(2, 2) - boxes.select(2, 0)) * (length_scale * length_scale);
  const Tensor sizes = (widths * (boxes.select(2, 3) - boxes.select(2, 1))).sqrt();
  const Tensor levels =
      (4 + (sizes / (options.level_4_size * length_scale)).log2() + 1e-6).floor().clamp(pyramid.first_level, 5);
  const Conventions& conventions = options.conventions;
  const Tensor regions = conventions.inclusive_boxes ? boxes - upload<float>({0, 0, 1, 1}, boxes.device()) : boxes;
  return roi_align(pyramid, regions, levels.to(at::kLong) - pyramid.first_level, bins, kernels,
                   conventions.aligned_rois);
}

BoxHead::BoxHead(Parameters& store, const Options& options, int64_t classes)
    : options_(options),
      classes_(classes),
      first_(add_layer(store, "roi_heads.box_head.fc6", {options.head_width, options.channels, box_bins, box_bins})),
      second_(add_layer(store, "roi_heads.box_head.fc7", {options.head_width, options.head_width})),
      logits_(add_layer(store, "roi_heads.box_predictor.cls_score", {1 + classes, options.head_width}, 0.01)),
      deltas_(add_layer(store, "roi_heads.box_predictor.bbox_pred", {4 * (1 + classes), options.head_width}, 0.001)) {
  first_.weight->stored_flat = true;
  mark_by_class(logits_, 1);
  mark_by_class(deltas_, 4);
}

std::pair<Tensor, Tensor> BoxHead::run(const Pyramid& pyramid, const Tensor& boxes, Kernels kernels) const {
  Tensor x = pool_rois(pyramid, boxes, box_bins, options_, kernels);
  x = linear(x, first_.with_relu(), kernels);
  x = linear(x, second_.with_relu(), kernels);
  return {linear(x, logits_.plain(), kernels).to(at::kFloat), linear(x, deltas_.plain(), kernels).to(at::kFloat)};
}

void BoxHead::train(const Pyramid& pyramid, const SampledRois& rois, Kernels kernels,
                    std::vector<LossTerm>& losses) const {
  const int64_t quota = options_.rois.total;
  const auto [logits, deltas] = run(pyramid, rois.boxes, kernels);
  const Tensor labels = rois.labels.flatten();
  // Each RoI's own class, numbered across the RoIs.
  const Tensor own = at::arange(0, logits.numel(), 1 + classes_, labels.options()) + labels;
  const Tensor likelihood = (logits.log_softmax(1).flatten().index_select(0, own) * rois.weights.flatten()).sum();
  const Tensor regression = regression_loss(deltas.view({-1, 4}).index_select(0, own), rois.deltas.flatten(0, 1),
                                            labels.gt(0).to(at::kFloat));
  losses.push_back({"class", likelihood / -quota});
  losses.push_back({"box", regression * options_.box_loss_weight / quota});
}

Detections BoxHead::detect(const Pyramid& pyramid, const Proposals& proposals, const ImageBatch& images, int64_t rows,
                           Kernels kernels) const {
  const int64_t batch = proposals.boxes.size(0);
  const int64_t per_roi = std::min(classes_, most_classes_per_roi);
  // Crowded scenes have more proposals than usual, and must not need more memory for pooling them.
  std::vector<Tensor> logit_parts, delta_parts;
  for (const Tensor& part : proposals.boxes.split(options_.test_proposals, 1)) {
    const auto [own_logits, own_deltas] = run(pyramid, part, kernels);
    logit_parts.push_back(own_logits.view({batch, part.size(1), -1}));
    delta_parts.push_back(own_deltas.view({batch, part.size(1), -1}));
  }
  const Tensor logits = at::cat(logit_parts, 1).flatten(0, 1);
  const Tensor deltas = at::cat(delta_parts, 1);
  const Tensor probabilities = logits.softmax(1).narrow(1, 1, classes_) * proposals.valid.view({-1, 1}).to(at::kFloat);
  images.watch(probabilities);
  images.watch(deltas);
  const auto [best, classes] = probabilities.topk(per_roi, 1);

  const Tensor own_deltas = gather_rows(deltas.view({-1, 1 + classes_, 4}), classes + 1).view({batch, -1, 4});
  const Tensor rois = proposals.boxes.unsqueeze(2).expand({-1, -1, per_roi, -1}).flatten(1, 2);
  const Tensor boxes = roi_coder.decode(own_deltas, rois, images.extents);
  const Tensor scores = best.view({batch, -1});
  const Tensor class_indices = classes.view({batch, -1});
  const Kept kept =
      nms(boxes, scores, class_indices,
          {.iou = images.nms_iou.value_or(0.5), .min_score = least_score, .min_side = 1e-2, .limit = rows});
  return {select(boxes, kept), select(scores, kept), select(class_indices, kept), kept.valid.sum(1)};
}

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

Tensor MaskHead::loss(const Pyramid& pyramid, const SampledRois& rois, std::span<const RcnnTargets* const> targets,
                      const Execution& execution) const {
  const MaskRois drawn = draw_mask_rois(rois, targets, options_, map_side);
  const Kernels kernels = execution.kernels;
  const Tensor pooled = pool_rois(pyramid, drawn.boxes, mask_bins, options_, kernels);
  const int64_t chunk =
      execution.recompute >= Recompute::blocks ? chunk_rois_per_image * std::ssize(targets) : pooled.size(0);
  Tensor total;
  for (int64_t first = 0; const Tensor& part : pooled.split(chunk)) {
    const auto chunk_loss = [this, kernels, drawn, first](const Tensor& own) {
      const auto rows = [&](const Tensor& all) { return all.narrow(0, first, own.size(0)); };
      const Tensor losses = at::binary_cross_entropy_with_logits(run(own, rows(drawn.labels), kernels),
                                                                 rows(drawn.maps), {}, {}, at::Reduction::None);
      return (losses.mean({1, 2}) * rows(drawn.weights)).sum();
    };
    first += chunk;
    const Tensor sum = recomputed_if(first < pooled.size(0), chunk_loss, part);
    total = total.defined() ? total + sum : sum;
  }
  return total;
}

MaskSource MaskHead::masks(const Pyramid& pyramid, const Detections& detections, Kernels kernels) const {
  const auto maps = [this, pyramid, boxes = detections.boxes, classes = detections.class_indices, kernels](
                        int64_t image, const PickRows& pick) {
    const at::NoGradGuard no_gradient;
    Pyramid own = pyramid;
    for (Tensor& level : own.levels) level = level.narrow(0, image, 1);
    const Tensor pooled = pool_rois(own, pick(boxes[image]).unsqueeze(0), mask_bins, options_, kernels);
    return run(pooled, pick(classes[image]) + 1, kernels).sigmoid();
  };
  return {maps, detections.boxes};
}

}  // namespace lanner::rcnn
