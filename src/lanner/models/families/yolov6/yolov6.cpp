
#include "lanner/models/families/yolov6/losses.h"
#include "lanner/models/families/yolov6/network.h"
#include "lanner/models/family.h"
#include "lanner/models/layers/dense.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/ops/nms.h"

namespace lanner::yolov6 {
namespace {

constexpr int grid_count = 3;

struct YoloTargets : Targets {
  Scene scene;
  std::vector<int64_t> background;
};

class Yolov6 final : public OneStage {
 public:
  Yolov6(const Options& options, const ModelDescription& description)
      : options_(options),
        norm_group_(std::max(description.norm_group, 1)),
        backbone_(store_, options.width),
        neck_(store_, options.width),
        head_(store_, options.width, std::ssize(description.classes)) {}

  Parameters& parameters() override { return store_; }
  PixelScaling pixel_scaling() const override { return backbone_.scaling(); }

  std::unique_ptr<Targets> make_targets(const Scene& scene) const override {
    auto targets = std::make_unique<YoloTargets>();
    targets->scene = scene;
    targets->background = background_labels(pyramid_grids(scene.canvas, grid_count), scene);
    return targets;
  }

  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> targets,
                             const Execution& execution) const override {
    constexpr double box_weight = 2.5;
    std::vector<const Scene*> scenes;
    std::vector<int64_t> background;
    for (const YoloTargets* own : targets_as<YoloTargets>(targets)) {
      scenes.push_back(&own->scene);
      background.insert(background.end(), own->background.begin(), own->background.end());
    }
    const auto [logits, distances] = run(images, execution, norm_group_);
    const Tensor cells = cells_of(images);
    const Tensor boxes = boxes_around(cells, distances);
    const Assignment assignment = assign_aligned(logits.detach().sigmoid(), boxes.detach(), cells, scenes);
    const Tensor ignored = upload(background, store_.device(), {std::ssize(scenes), -1}).eq(ignored_label);
    return {{"class", varifocal_loss(logits, assignment, ignored)},
            {"box", box_weight * box_loss(boxes, assignment, cells, options_.box_loss)},
            {.name = "quality", .sum = assignment.qualities.sum(), .is_divisor = true}};
  }

  CellPredictions predict(const ImageBatch& images, const Execution& execution) const override {
    const auto [logits, distances] = run(images, {.kernels = execution.kernels, .precision = execution.precision}, 0);
    return {logits.sigmoid(), boxes_around(cells_of(images), distances)};
  }

  Detections choose(const CellPredictions& cells, const ImageBatch& images, const Execution& execution) const override {
    constexpr int64_t most_candidates = 10'000;
    constexpr double floor = 0.03;
    return with_enough_rows(images, 300, floor, [&](RowLimit limit) -> Limited {
      const Candidates best = best_candidates(cells.scores, std::max(most_candidates, 10 * limit.objects), execution);
      const Tensor boxes = gather_rows(cells.boxes, best.cells);
      const Kept kept = nms(boxes, best.scores, best.class_indices,
                            {.iou = images.nms_iou.value_or(0.65), .min_score = floor, .limit = limit.rows});
      return {{clip_boxes(select(boxes, kept), images.extents), select(best.scores, kept),
               select(best.class_indices, kept), kept.valid.sum(1)},
              best.cutoff()};
    });
  }

 private:
  Head::Outputs run(const ImageBatch& images, const Execution& execution, int64_t norm_group) const {
    const Pass pass{execution.kernels, norm_group, execution.precision};
    return head_(neck_(backbone_.features(images, execution, norm_group), pass, execution.recompute), pass,
                 execution.recompute);
  }

  Tensor cells_of(const ImageBatch& images) const {
    return cell_table(pyramid_grids(images.canvas(), grid_count), store_.device());
  }

  Options options_;
  int norm_group_;
  Parameters store_;
  EfficientRep backbone_;
  Neck neck_;
  Head head_;
};

template <int64_t width, BoxLoss box_loss>
ModelSpec model_of(const std::string& name, const std::string& summary, double sgd_rate) {
  return {.name = name,
          .summary = summary,
          .suits_a_cpu = true,
          .size = {640, 640},
          .recipe = {.batch = 8,
                     .largest_batch = 64,
                     .epochs = 100,
                     .fewest_steps = 2000,
                     .augmentations = {.flip = true, .affine = true, .hsv = true, .mosaic = true},
                     .average = true,
                     .norm_group = 8,
                     .scratch_norm = Norm::batch,
                     .pretrained_norm = Norm::batch},
          .optimizer = {.sgd = {.rate = sgd_rate, .momentum = 0.937, .weight_decay = 5e-4, .nesterov = true},
                        .adamw = {.scratch_rate = 3e-3},
                        .statistics_momentum = 0.03},
          .build = [](const ModelDescription& description) -> std::unique_ptr<Detector> {
            return std::make_unique<Yolov6>(Options{width, box_loss}, description);
          }};
}

std::optional<Recognition> recognise(const WeightsSource& source) {
  if (!source.has("detect.cls_preds.0.weight")) return std::nullopt;
  return Recognition{source.rows_of("backbone.stem.rbr_dense.conv.weight") > 16 ? "yolov6-s" : "yolov6-n",
                     source.rows_of("detect.cls_preds.0.bias")};
}

}  // namespace

Family family() {
  return {.title = "YOLOv6",
          .models = {model_of<16, BoxLoss::siou>("yolov6-n", "boxes: one stage, and the quickest to run", 0.01),
                     model_of<32, BoxLoss::giou>("yolov6-s", "the same at twice the width", 0.005)},
          .key_schemes = {{.name = "YOLOv6",
                           .markers = {"detect.cls_preds.0.weight"},
                           // Heads that only train, and the bins of a distribution that N and S do not predict.
                           .spares = {"detect.proj", "_preds_ab.", "reg_preds_dist."}}},
          .recognise = recognise};
}

}  // namespace lanner::yolov6
