#include "lanner/models/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lanner/models/condinst/condinst.h"
#include "lanner/models/rcnn/faster_rcnn.h"
#include "lanner/models/solov2/solov2.h"
#include "lanner/models/yolov6/yolov6.h"

namespace lanner {
namespace {

using Build = decltype(ModelEntry::build);
using Model = const ModelDescription&;

/// What a family changes of an entry.
struct Family {
  bool masks = false;
  double sgd_rate = 0.02;
  int full_size_norm_group = 0;
  bool masks_in_boxes = false;
};

constexpr Family faster_family;
constexpr Family mask_family{.masks = true};
constexpr Family solov2_family{.masks = true, .sgd_rate = 0.01};
constexpr Family condinst_family{.masks = true, .sgd_rate = 0.01, .full_size_norm_group = 2, .masks_in_boxes = true};

constexpr ModelEntry lite(std::string_view name, Family family, std::string_view summary, Build build) {
  return {.name = name,
          .summary = summary,
          .imagenet_repository = "timm/resnet18.a1_in1k",
          .weights_licence = "Apache-2.0",
          .size = family.masks ? SizeRule{416, 416} : SizeRule{512, 512},
          .batch = 4,
          .adamw_rate = 1e-3,
          .suits_a_cpu = true,
          .build = build,
          .masks = family.masks,
          .sgd = {.rate = family.sgd_rate},
          .masks_in_boxes = family.masks_in_boxes};
}

constexpr ModelEntry full(std::string_view name, Family family, std::string_view summary, Build build) {
  return {.name = name,
          .summary = summary,
          .imagenet_repository = name.ends_with("r50") ? "timm/resnet50.a1_in1k" : "timm/resnet101.a1_in1k",
          .weights_licence = "Apache-2.0",
          .size = {800, 1333},
          .batch = 8,
          .adamw_rate = 2e-4,
          .build = build,
          .masks = family.masks,
          .norm_group = family.full_size_norm_group,
          .sgd = {.rate = family.sgd_rate},
          .masks_in_boxes = family.masks_in_boxes};
}

constexpr ModelEntry yolo(std::string_view name, double sgd_rate, std::string_view summary, Build build) {
  return {.name = name,
          .summary = summary,
          .size = {640, 640},
          .batch = 8,
          .suits_a_cpu = true,
          .build = build,
          .norm_group = 8,
          .sgd = {.rate = sgd_rate, .momentum = 0.937, .weight_decay = 5e-4, .nesterov = true},
          .scratch_adamw_rate = 3e-3,
          .statistics_momentum = 0.03,
          .augmentations = {.flip = true, .affine = true, .hsv = true, .mosaic = true},
          .average = true,
          .epochs = 100,
          .fewest_steps = 2000,
          .largest_batch = 64};
}

constexpr ModelEntry from_coco(ModelEntry entry, PublishedFile weights) {
  entry.coco_weights = weights;
  return entry;
}

constexpr PublishedFile faster_coco{"fasterrcnn_resnet50_fpn_coco-258fb6c6.pth",
                                    "258fb6c638b15964ddcdd1ae0748c5eef1be9e732750120cc857feed3faac384"};
constexpr PublishedFile mask_coco{"maskrcnn_resnet50_fpn_coco-bf2d0c1e.pth",
                                  "bf2d0c1efbc936eeee2bc95a48e80ebc86b891f61b0106485937fc29f9315fc0"};

constexpr std::string_view deeper = "the same on ResNet-101";

constexpr std::array catalog{
    lite("faster-rcnn-lite", faster_family, "boxes: ResNet-18 and narrow heads, for CPUs and small cards",
         [](Model model) { return rcnn::make_faster_rcnn(rcnn::lite_options(), model); }),
    from_coco(full("faster-rcnn-r50", faster_family, "boxes: torchvision's ResNet-50 FPN",
                   [](Model model) { return rcnn::make_faster_rcnn({.depth = 50}, model); }),
              faster_coco),
    full("faster-rcnn-r101", faster_family, deeper,
         [](Model model) { return rcnn::make_faster_rcnn({.depth = 101}, model); }),
    lite("mask-rcnn-lite", mask_family, "masks within boxes: ResNet-18 and narrow heads",
         [](Model model) { return rcnn::make_faster_rcnn(rcnn::lite_mask_options(), model); }),
    from_coco(full("mask-rcnn-r50", mask_family, "masks within boxes: torchvision's ResNet-50 FPN",
                   [](Model model) { return rcnn::make_faster_rcnn({.depth = 50, .mask_width = 256}, model); }),
              mask_coco),
    full("mask-rcnn-r101", mask_family, deeper,
         [](Model model) { return rcnn::make_faster_rcnn({.depth = 101, .mask_width = 256}, model); }),
    lite("solov2-lite", solov2_family, "masks with no boxes: ResNet-18 and narrow heads",
         [](Model model) { return solov2::make_solov2(solov2::lite_options(), model); }),
    full("solov2-r50", solov2_family, "masks with no boxes: ResNet-50 FPN",
         [](Model model) { return solov2::make_solov2({.depth = 50}, model); }),
    full("solov2-r101", solov2_family, deeper, [](Model model) { return solov2::make_solov2({.depth = 101}, model); }),
    lite("condinst-lite", condinst_family, "boxes, and masks over the whole image: ResNet-18 and narrow heads",
         [](Model model) { return condinst::make_condinst(condinst::lite_options(), model); }),
    full("condinst-r50", condinst_family, "boxes, and masks over the whole image: ResNet-50 FPN",
         [](Model model) { return condinst::make_condinst({.depth = 50}, model); }),
    full("condinst-r101", condinst_family, deeper,
         [](Model model) { return condinst::make_condinst({.depth = 101}, model); }),
    yolo("yolov6-n", 0.01, "boxes: one stage, and the quickest to run",
         [](Model model) { return yolov6::make_yolov6({}, model); }),
    yolo("yolov6-s", 0.005, "the same at twice the width",
         [](Model model) { return yolov6::make_yolov6({32, yolov6::BoxLoss::giou}, model); }),
};

}  // namespace

std::span<const ModelEntry> model_catalog() { return catalog; }

const ModelEntry* find_model(std::string_view name) {
  const auto* found = std::ranges::find(catalog, name, &ModelEntry::name);
  return found == catalog.end() ? nullptr : found;
}

const ModelEntry& model_called(std::string_view name, const fs::path& file) {
  if (const ModelEntry* entry = find_model(name)) return *entry;
  fail(Failure::refused, "newer-format",
       fmt::format("{} is a {}, which this Lanner does not know", file.string(), name), "update Lanner",
       {.file = file});
}

const ModelEntry& default_model(bool on_cpu, bool masks) {
  return *std::ranges::find_if(
      catalog, [&](const ModelEntry& entry) { return entry.suits_a_cpu == on_cpu && entry.masks == masks; });
}

}  // namespace lanner
