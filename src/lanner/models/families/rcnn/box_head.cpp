#include "lanner/models/families/rcnn/box_head.h"

#include <ATen/ops/cat.h>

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

}  // namespace

void mark_by_class(const Layer& layer, int64_t rows) {
  for (Parameter* parameter : {layer.weight, layer.bias}) {
    parameter->per_class = true;
    parameter->rows_per_class = parameter->background_rows = rows;
  }
}

Tensor pool_rois(const Pyramid& pyramid, const Tensor& boxes, int64_t bins, const Options& options, Kernels kernels) {
  const Tensor sizes = ((boxes.select(2, 2) - boxes.select(2, 0)) * (boxes.select(2, 3) - boxes.select(2, 1))).sqrt();
  const Tensor levels = (4 + (sizes / options.level_4_size).log2() + 1e-6).floor().clamp(pyramid.first_level, 5);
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

std::vector<std::vector<Example>> BoxHead::train(const Pyramid& pyramid, const Proposals& proposals,
                                                 std::span<const RcnnTargets* const> targets, Kernels kernels,
                                                 std::vector<LossTerm>& losses) const {
  const int64_t quota = options_.rois.total;
  std::vector<float> corners, is_sampled, is_object;
  std::vector<int64_t> outputs;  // each RoI's own class, numbered across the RoIs
  std::vector<Deltas> wanted_deltas;
  std::vector<std::vector<Example>> sampled;
  auto target = targets.begin();
  for (std::vector<Example>& candidates : on_host(proposals)) {
    std::vector<Example> rois = sample_rois(std::move(candidates), (*target++)->scene, options_.rois);
    sampled.push_back(rois);
    is_sampled.insert(is_sampled.end(), rois.size(), 1);
    is_sampled.insert(is_sampled.end(), quota - rois.size(), 0);
    rois.resize(quota);  // padding, so that every step needs the same memory
    for (const Example& roi : rois) {
      corners.insert(corners.end(), {roi.box.x1, roi.box.y1, roi.box.x2, roi.box.y2});
      outputs.push_back(std::ssize(outputs) * (1 + classes_) + roi.label);
      is_object.push_back(roi.label > 0 ? 1 : 0);
      wanted_deltas.push_back(roi.target);
    }
  }

  const Device device = proposals.boxes.device();
  const auto [logits, deltas] = run(pyramid, upload(corners, device, {-1, quota, 4}), kernels);
  const Tensor own = upload(outputs, device);
  const Tensor likelihood = (logits.log_softmax(1).flatten().index_select(0, own) * upload(is_sampled, device)).sum();
  const Tensor regression = regression_loss(deltas.view({-1, 4}).index_select(0, own), wanted_deltas, is_object);
  losses.push_back({"class", likelihood / -quota});
  losses.push_back({"box", regression * options_.box_loss_weight / quota});
  return sampled;
}

Detections BoxHead::detect(const Pyramid& pyramid, const Proposals& proposals, const ImageBatch& images,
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
  const auto [best, classes] = probabilities.topk(per_roi, 1);

  const Tensor own_deltas = gather_rows(deltas.view({-1, 1 + classes_, 4}), classes + 1).view({batch, -1, 4});
  const Tensor rois = proposals.boxes.unsqueeze(2).expand({-1, -1, per_roi, -1}).flatten(1, 2);
  const Tensor boxes = roi_coder.decode(own_deltas, rois, images.extents);
  const Tensor scores = best.view({batch, -1});
  const Tensor class_indices = classes.view({batch, -1});
  const Kept kept =
      nms(boxes, scores, class_indices,
          {.iou = 0.5, .min_score = 0.05, .min_side = 1e-2, .limit = std::max<int64_t>(100, images.detection_limit)});
  return {select(boxes, kept), select(scores, kept), select(class_indices, kept), kept.valid.sum(1)};
}

}  // namespace lanner::rcnn
