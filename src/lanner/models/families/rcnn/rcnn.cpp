// Faster and Mask R-CNN: the network, its rows of the catalogue, and other trainers' files of it.

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/backbones/resnet.h"
#include "lanner/models/families/rcnn/roi_heads.h"
#include "lanner/models/families/rcnn/rpn.h"
#include "lanner/models/families/rcnn/targets.h"
#include "lanner/models/layers/row_limit.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/ops/dispatch.h"

namespace lanner::rcnn {
namespace {

class FasterRcnn final : public Detector {
 public:
  FasterRcnn(const Options& options, const ModelDescription& description)
      : options_(options),
        fpn_(store_, make_resnet(store_, usual_resnet(options.depth, description)), options.first_level,
             options.channels),
        rpn_(store_, options),
        box_head_(store_, options, std::ssize(description.classes)) {
    if (options.mask_width > 0) mask_head_.emplace(store_, options, std::ssize(description.classes));
  }

  Parameters& parameters() override { return store_; }

  std::unique_ptr<Targets> make_targets(const Scene& scene) const override {
    auto targets = std::make_unique<RcnnTargets>();
    targets->scene = scene;
    targets->anchors = sample_anchors(anchor_grids(options_, scene.canvas), scene, options_.anchors);
    return targets;
  }

  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> any_targets,
                             const Execution& execution) const override {
    const auto targets = targets_as<RcnnTargets>(any_targets);
    std::vector<LossTerm> losses;
    const Pyramid pyramid = fpn_(images, execution);
    const Proposals proposals = rpn_.train(pyramid, images, targets, execution.kernels, losses);
    if (uses_device_forms(proposals.boxes, execution.kernels)) {
      const SampledRois rois = sample_rois(proposals, targets, options_.rois);
      box_head_.train(pyramid, rois, execution.kernels, losses);
      if (mask_head_) losses.push_back({"mask", mask_head_->loss(pyramid, rois, targets, execution)});
      return losses;
    }
    const auto rois = sample_rois_on_host(proposals, targets, options_.rois);
    box_head_.train(pyramid, upload_rois(rois, options_.rois.total, store_.device()), execution.kernels, losses);
    if (mask_head_) losses.push_back({"mask", mask_head_->loss(pyramid, rois, targets, execution.kernels)});
    return losses;
  }

  Detections detect(const ImageBatch& images, const Execution& execution) const override {
    const at::NoGradGuard no_gradient;
    const Pyramid pyramid = fpn_(images, execution);
    return with_enough_rows(images, 100, BoxHead::least_score, [&](RowLimit limit) -> Limited {
      const Proposals proposals = rpn_.propose(pyramid, images, limit.objects, execution.kernels);
      Detections found = box_head_.detect(pyramid, proposals, images, limit.rows, execution.kernels);
      if (mask_head_) found.masks = mask_head_->masks(pyramid, found, execution.kernels);
      // A proposal's rank says nothing of its score. With under three for each object, some objects may have none.
      const int64_t trusted = std::min(limit.rows, proposals.boxes.size(1) / 3);
      return {found, [scores = found.scores, trusted] { return scores.select(1, trusted - 1); }};
    });
  }

 private:
  Options options_;
  Parameters store_;
  Fpn fpn_;
  Rpn rpn_;
  BoxHead box_head_;
  std::optional<MaskHead> mask_head_;
};

/// With a mask head among the options, it is a Mask R-CNN.
std::unique_ptr<Detector> make_faster_rcnn(const Options& options, const ModelDescription& description) {
  Options own = options;
  own.conventions = description.conventions;
  return std::make_unique<FasterRcnn>(own, description);
}

/// On ResNet-18, a narrow pyramid that starts at stride 8, for images of about 500 pixels.
Options options_on(int depth, Task task) {
  if (depth > 18) return {.depth = depth, .mask_width = has_masks(task) ? 256 : 0};
  return {.depth = 18,
          .first_level = 3,
          .channels = 96,
          .anchor_sizes = {{20, 36}, {56, 88}, {128, 192}, {280, 400}},
          .anchors = {256, 128},
          .training_proposals = 500,
          .test_proposals = 300,
          .rois = {128, 48},
          .level_4_size = 128,
          .head_width = 384,
          .mask_width = has_masks(task) ? 64 : 0,
          .mask_rois = 16};
}

std::string name_for(Task task) { return has_masks(task) ? "mask-rcnn" : "faster-rcnn"; }

template <int depth, Task task>
ModelSpec model_of(const std::string& suffix, const std::string& summary, PublishedFile coco = {}) {
  ModelSpec spec = resnet_model(name_for(task) + suffix, summary, depth, task, [](const ModelDescription& description) {
    return make_faster_rcnn(options_on(depth, task), description);
  });
  if (!coco.name.empty())
    spec.weights.insert(spec.weights.begin(),
                        {"coco", "COCO", "torchvision's v1", "BSD-3-Clause", coco, OptimizerKind::sgd});
  return spec;
}

/// Each level's anchors, as a trainer keeps them under `prefix`.
void assume_anchors(KeyScheme& scheme, const std::string& prefix) {
  const double last_pixel = scheme.conventions.inclusive_boxes ? 1 : 0;
  for (int level = 0; const AnchorGrid& grid : anchor_grids({.conventions = scheme.conventions}, {64, 64})) {
    Assumption& anchors = scheme.assumptions.emplace_back(prefix + std::to_string(level++), "anchors");
    for (const Box& shape : grid.shapes)
      anchors.values.insert(anchors.values.end(), {shape.x1, shape.y1, shape.x2 - last_pixel, shape.y2 - last_pixel});
  }
}

KeyScheme torchvision() {
  const Conventions usual;
  return {
      .name = "torchvision",
      .markers = {"backbone.fpn.inner_blocks.0.0.weight"},
      .sizing = Sizing::truncated,
      .assumptions = {
          {"transform.image_mean", "pixel normalisation", {usual.mean.begin(), usual.mean.end()}},
          {"transform.image_std", "pixel normalisation", {usual.deviation.begin(), usual.deviation.end()}},
          {"backbone.body.layer4.0.conv2.stride", "strides", {2, 2}},
          {"rpn.anchor_generator.sizes", "anchors", {32, 64, 128, 256, 512}},
          {"rpn.anchor_generator.aspect_ratios", "anchors", {0.5, 1, 2, 0.5, 1, 2, 0.5, 1, 2, 0.5, 1, 2, 0.5, 1, 2}}}};
}

KeyScheme old_torchvision() {
  KeyScheme scheme = torchvision();
  scheme.name += " (old names)";
  scheme.markers = {"backbone.fpn.inner_blocks.0.weight"};
  scheme.renames = {{"rpn.head.conv.", "rpn.head.conv.0.0."}};
  scheme.conventions.norm_epsilon = 0;
  scheme.rename_numbered("_blocks.{}.", 0, "_blocks.{}.0.", 0, 4);
  scheme.rename_numbered("mask_head.mask_fcn{}.", 1, "mask_head.{}.0.", 0, 4);
  return scheme;
}

KeyScheme detectron2() {
  KeyScheme scheme = detectron2_resnet_scheme("detectron2", 2);
  scheme.renames.insert(scheme.renames.end(),
                        {{"proposal_generator.rpn_head.conv.", "rpn.head.conv.0.0."},
                         {"proposal_generator.rpn_head.objectness_logits.", "rpn.head.cls_logits."},
                         {"proposal_generator.rpn_head.anchor_deltas.", "rpn.head.bbox_pred."},
                         {"mask_head.deconv.", "mask_predictor.conv5_mask."},
                         {"mask_head.predictor.", "mask_predictor.mask_fcn_logits."}});
  scheme.rename_numbered("box_head.fc{}.", 1, "box_head.fc{}.", 6, 2);
  scheme.rename_numbered("mask_head.mask_fcn{}.", 1, "mask_head.{}.0.", 0, 4);
  scheme.background_last_in = ".cls_score.";
  assume_anchors(scheme, "proposal_generator.anchor_generator.cell_anchors.");
  return scheme;
}

KeyScheme maskrcnn_benchmark() {
  KeyScheme scheme{.name = "maskrcnn-benchmark",
                   .markers = {"backbone.body.stem.conv1.weight"},
                   .renames = {{"body.stem.", "body."},
                               {"rpn.head.conv.", "rpn.head.conv.0.0."},
                               {"box.feature_extractor.", "box_head."},
                               {"box.predictor.", "box_predictor."},
                               {"mask.predictor.", "mask_predictor."}},
                   .conventions = caffe_conventions({102.9801F, 115.9465F, 122.7717F}),
                   .sizing = Sizing::truncated,
                   .assumptions = {{"backbone.body.layer4.0.conv1.stride", "strides", {2, 2}}}};
  scheme.conventions.norm_epsilon = 0;
  scheme.conventions.anchors = AnchorRule::quantised;
  scheme.conventions.inclusive_boxes = true;
  scheme.rename_numbered("fpn_inner{}.", 1, "inner_blocks.{}.0.", 0, 4);
  scheme.rename_numbered("fpn_layer{}.", 1, "layer_blocks.{}.0.", 0, 4);
  scheme.rename_numbered("mask.feature_extractor.mask_fcn{}.", 1, "mask_head.{}.0.", 0, 4);
  assume_anchors(scheme, "rpn.anchor_generator.cell_anchors.");
  return scheme;
}

std::optional<Recognition> recognise(const WeightsSource& source) {
  if (!source.has("roi_heads.box_head.fc6.weight") && !source.has("rpn.head.cls_logits.weight")) return std::nullopt;
  const Task task = source.has("roi_heads.mask_predictor.conv5_mask.weight") ? Task::masks : Task::boxes;
  return Recognition{name_for(task) + resnet_suffix(source),
                     source.rows_of("roi_heads.box_predictor.cls_score.bias") - 1,
                     source.scheme().background_last_in.empty() ? 1 : 0};
}

}  // namespace

Family family() {
  constexpr PublishedFile faster_coco{"fasterrcnn_resnet50_fpn_coco-258fb6c6.pth",
                                      "258fb6c638b15964ddcdd1ae0748c5eef1be9e732750120cc857feed3faac384"};
  constexpr PublishedFile mask_coco{"maskrcnn_resnet50_fpn_coco-bf2d0c1e.pth",
                                    "bf2d0c1efbc936eeee2bc95a48e80ebc86b891f61b0106485937fc29f9315fc0"};
  return {
      .title = "R-CNN",
      .models = {model_of<18, Task::boxes>("-lite", "boxes: ResNet-18 and narrow heads, for CPUs and small cards"),
                 model_of<50, Task::boxes>("-r50", "boxes: torchvision's ResNet-50 FPN", faster_coco),
                 model_of<101, Task::boxes>("-r101", "the same on ResNet-101"),
                 model_of<18, Task::masks>("-lite", "masks within boxes: ResNet-18 and narrow heads"),
                 model_of<50, Task::masks>("-r50", "masks within boxes: torchvision's ResNet-50 FPN", mask_coco),
                 model_of<101, Task::masks>("-r101", "the same on ResNet-101")},
      .key_schemes = {torchvision(), old_torchvision(), detectron2(), maskrcnn_benchmark(), resnet_classifier_scheme()},
      .recognise = recognise,
      .has_background_class = true,
      .export_notes = {.why_no_raw_form = "has two stages with NMS between them"}};
}

}  // namespace lanner::rcnn
