#include "lanner/models/yolov6/yolov6.h"

#include "lanner/models/dense.h"
#include "lanner/models/one_stage.h"
#include "lanner/models/yolov6/backbone.h"
#include "lanner/models/yolov6/head.h"
#include "lanner/models/yolov6/losses.h"
#include "lanner/models/yolov6/neck.h"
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
  PixelScaling pixel_scaling() const override { return Backbone::scaling; }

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
    const auto [logits, distances] =
        run(images, {execution.kernels, norm_group_, execution.precision}, execution.recompute);
    const Tensor cells = cells_of(images);
    const Tensor boxes = boxes_around(cells, distances);
    const Assignment assignment = assign_aligned(logits.detach().sigmoid(), boxes.detach(), cells, scenes);
    const Tensor ignored = upload(background, store_.device(), {std::ssize(scenes), -1}).eq(ignored_label);
    return {{"class", varifocal_loss(logits, assignment, ignored)},
            {"box", box_weight * box_loss(boxes, assignment, cells, options_.box_loss)},
            {.name = "quality", .sum = assignment.qualities.sum(), .is_divisor = true}};
  }

  CellPredictions predict(const ImageBatch& images, const Execution& execution) const override {
    const auto [logits, distances] = run(images, {execution.kernels, 0, execution.precision}, Recompute::none);
    return {logits.sigmoid(), boxes_around(cells_of(images), distances)};
  }

  Detections choose(const CellPredictions& cells, const ImageBatch& images,
                    const Execution& /*execution*/) const override {
    constexpr int64_t most_candidates = 10'000;
    const int64_t limit = std::max<int64_t>(300, images.least_rows);
    const Candidates best = best_candidates(cells.scores, std::max(most_candidates, 10 * limit));
    const Tensor boxes = gather_rows(cells.boxes, best.cells);
    const Kept kept = nms(boxes, best.scores, best.class_indices, {.iou = 0.65, .min_score = 0.03, .limit = limit});
    return {clip_boxes(select(boxes, kept), images.extents), select(best.scores, kept),
            select(best.class_indices, kept), kept.valid.sum(1)};
  }

 private:
  Head::Outputs run(const ImageBatch& images, Pass pass, Recompute recompute) const {
    return head_(neck_(backbone_(images, pass, recompute), pass, recompute), pass, recompute);
  }

  Tensor cells_of(const ImageBatch& images) const {
    return cell_table(pyramid_grids(images.canvas(), grid_count), store_.device());
  }

  Options options_;
  int norm_group_;
  Parameters store_;
  Backbone backbone_;
  Neck neck_;
  Head head_;
};

}  // namespace

std::unique_ptr<Detector> make_yolov6(const Options& options, const ModelDescription& description) {
  return std::make_unique<Yolov6>(options, description);
}

}  // namespace lanner::yolov6
