#include "lanner/models/key_schemes.h"

#include <fmt/format.h>

#include <algorithm>

#include "lanner/dataset/input/text.h"

namespace lanner {
namespace {

using Renames = decltype(KeyScheme::renames);

/// One rename for each of `count` numbers, which start from different places in the two names.
void add_numbered(Renames& renames, const char* theirs, int their_first, const char* own, int own_first, int count) {
  for (int i = 0; i < count; ++i) {
    renames.emplace_back(fmt::format(fmt::runtime(theirs), their_first + i),
                         fmt::format(fmt::runtime(own), own_first + i));
  }
}

/// BGR pixels in 0..255 less a mean, on a ResNet that Caffe trained.
Conventions from_caffe(std::array<float, 3> mean) {
  for (float& value : mean) value /= 255;
  return {.bgr = true, .mean = mean, .deviation = {1 / 255.0F, 1 / 255.0F, 1 / 255.0F}, .stride_in_1x1 = true};
}

KeyScheme old_torchvision() {
  KeyScheme scheme{.name = "torchvision (old names)",
                   .markers = {"backbone.fpn.inner_blocks.0.weight"},
                   .renames = {{"rpn.head.conv.", "rpn.head.conv.0.0."}},
                   .conventions = {.norm_epsilon = 0},
                   .sizing = Sizing::truncated};
  add_numbered(scheme.renames, "_blocks.{}.", 0, "_blocks.{}.0.", 0, 4);
  add_numbered(scheme.renames, "mask_head.mask_fcn{}.", 1, "mask_head.{}.0.", 0, 4);
  return scheme;
}

KeyScheme on_detectron2(std::string name, std::string head, int first_level) {
  KeyScheme scheme{.name = std::move(name),
                   .markers = {"backbone.bottom_up.stem.conv1.weight", std::move(head)},
                   .renames = {{"bottom_up.stem.", "body."},
                               {"bottom_up.", "body."},
                               {"shortcut.norm.", "downsample.1."},
                               {"shortcut.", "downsample.0."},
                               {"top_block.", "fpn.extra_blocks."},
                               {"proposal_generator.rpn_head.conv.", "rpn.head.conv.0.0."},
                               {"proposal_generator.rpn_head.objectness_logits.", "rpn.head.cls_logits."},
                               {"proposal_generator.rpn_head.anchor_deltas.", "rpn.head.bbox_pred."},
                               {"mask_head.deconv.", "mask_predictor.conv5_mask."},
                               {"mask_head.predictor.", "mask_predictor.mask_fcn_logits."}},
                   .conventions = from_caffe({103.53F, 116.28F, 123.675F}),
                   .sizing = Sizing::rounded,
                   .background_last = true};
  scheme.conventions.anchors = AnchorRule::exact;
  scheme.conventions.aligned_rois = true;
  add_numbered(scheme.renames, "body.res{}.", 2, "body.layer{}.", 1, 4);
  add_numbered(scheme.renames, "conv{}.norm.", 1, "bn{}.", 1, 3);
  add_numbered(scheme.renames, "fpn_lateral{}.", first_level, "fpn.inner_blocks.{}.0.", 0, 4);
  add_numbered(scheme.renames, "fpn_output{}.", first_level, "fpn.layer_blocks.{}.0.", 0, 4);
  add_numbered(scheme.renames, "box_head.fc{}.", 1, "box_head.fc{}.", 6, 2);
  add_numbered(scheme.renames, "mask_head.mask_fcn{}.", 1, "mask_head.{}.0.", 0, 4);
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
                   .conventions = from_caffe({102.9801F, 115.9465F, 122.7717F}),
                   .sizing = Sizing::truncated};
  scheme.conventions.norm_epsilon = 0;
  scheme.conventions.anchors = AnchorRule::quantised;
  scheme.conventions.inclusive_boxes = true;
  add_numbered(scheme.renames, "fpn_inner{}.", 1, "inner_blocks.{}.0.", 0, 4);
  add_numbered(scheme.renames, "fpn_layer{}.", 1, "layer_blocks.{}.0.", 0, 4);
  add_numbered(scheme.renames, "mask.feature_extractor.mask_fcn{}.", 1, "mask_head.{}.0.", 0, 4);
  return scheme;
}

}  // namespace

std::string KeyScheme::own_name(const std::string& theirs) const {
  std::string text = "^" + theirs;
  for (const auto& [from, to] : renames) {
    if (const size_t at = text.find(from); at != std::string::npos) text.replace(at, from.size(), to);
  }
  return text.substr(1);
}

const std::vector<KeyScheme>& key_schemes() {
  static const std::vector<KeyScheme> schemes{
      {.name = "torchvision", .markers = {"backbone.fpn.inner_blocks.0.0.weight"}, .sizing = Sizing::truncated},
      old_torchvision(),
      on_detectron2("AdelaiDet", "ins_head.cate_pred.weight", 2),
      on_detectron2("AdelaiDet", "controller.weight", 3),
      on_detectron2("detectron2", "backbone.fpn_lateral2.weight", 2),
      maskrcnn_benchmark(),
      {.name = "YOLOv6", .markers = {"detect.cls_preds.0.weight"}},
      {.name = "timm",
       .markers = {"conv1.weight", "layer1.0.conv1.weight"},
       .renames = {{"^", "^backbone.body."}},
       .backbone_only = true}};
  return schemes;
}

bool is_dispensable(std::string_view own_name) {
  // Heads that only train, and classifiers.
  constexpr std::array parts{"detect.proj_conv.",     "_preds_ab.",          "reg_preds_dist.",
                             "mask_branch.seg_head.", "mask_branch.logits.", "backbone.body.fc."};
  return !own_name.ends_with(".weight") || own_name.starts_with("optimizer.") || own_name.starts_with("average.") ||
         std::ranges::any_of(parts, [&](const char* part) { return contains(own_name, part); });
}

}  // namespace lanner
