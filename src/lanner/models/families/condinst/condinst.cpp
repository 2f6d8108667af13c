#include <ATen/ops/cat.h>

#include "lanner/models/backbones/backbone.h"
#include "lanner/models/backbones/resnet.h"
#include "lanner/models/families/condinst/heads.h"
#include "lanner/models/families/condinst/targets.h"
#include "lanner/models/layers/dense.h"
#include "lanner/models/weights/weights_source.h"
#include "lanner/ops/nms.h"
#include "lanner/ops/resample.h"

namespace lanner::condinst {
namespace {

/// The best 1,000 of each level, or twice the limit if that is more. `weakest` gets the last score [N, 1] of each level
/// that has more.
Candidates best_by_level(const Tensor& scores, const std::vector<CellGrid>& grids, int64_t limit,
                         const Execution& execution, std::vector<Tensor>& weakest) {
  std::vector<Tensor> values, cells, classes;
  for (const CellGrid& grid : grids) {
    const Candidates best =
        best_candidates(scores.slice(1, grid.first, grid.end()), std::max<int64_t>(1000, 2 * limit), execution);
    if (!best.are_all) weakest.push_back(best.scores.slice(1, -1));
    values.push_back(best.scores);
    cells.push_back(best.cells + grid.first);
    classes.push_back(best.class_indices);
  }
  return {at::cat(values, 1), at::cat(cells, 1), at::cat(classes, 1)};
}

class CondInst final : public OneStage {
 public:
  CondInst(const Options& options, const ModelDescription& description)
      : options_(options),
        norm_group_(std::max(description.norm_group, 1)),
        fpn_(store_, make_resnet(store_, usual_resnet(options.depth, description)), 3, options.channels),
        box_head_(store_, options, std::ssize(description.classes)),
        controller_(add_layer(store_, "controller", {controller_values, options.channels, 3, 3}, 0.01)),
        mask_branch_(store_, options) {}

  Parameters& parameters() override { return store_; }
  PixelScaling pixel_scaling() const override { return fpn_.backbone().scaling(); }

  std::unique_ptr<Targets> make_targets(const Scene& scene) const override { return assign_cells(options_, scene); }

  std::vector<LossTerm> loss(const ImageBatch& images, std::span<const Targets* const> any_targets,
                             const Execution& execution) const override {
    const auto targets = targets_as<CondInstTargets>(any_targets);
    const Pyramid pyramid = fpn_(images, execution);
    const BoxHead::Outputs outputs = box_head_(pyramid, execution);
    std::vector<LossTerm> losses = box_losses(outputs, targets);

    std::vector<std::vector<const Rle*>> masks;
    for (const CondInstTargets* own : targets) {
      masks.emplace_back();
      for (const Positive& instance : own->instances) masks.back().push_back(own->scene.mask_of(instance.object));
    }
    const Tensor dice = dice_loss(
        three_layer_head(), mask_branch_(pyramid, {execution.kernels, norm_group_}), masks,
        [&](const auto& slots) { return instance_rows(outputs.features, targets, slots, execution.kernels); });
    losses.push_back({"mask", dice * (targets[0]->batch_images / std::max(targets[0]->batch_counts.at(2), 1.0))});
    return losses;
  }

  CellPredictions predict(const ImageBatch& images, const Execution& execution) const override {
    const Pyramid pyramid = fpn_(images, execution);
    const BoxHead::Outputs outputs = box_head_(pyramid, execution);
    const Tensor table = cell_table(pyramid_grids(images.canvas(), level_count), store_.device())
                             .expand({images.pixels.size(0), -1, -1});
    std::vector<Tensor> values;
    for (const Tensor& level : outputs.features)
      values.push_back(conv2d(level, controller_.plain(), 1, execution.kernels));
    return {outputs.logits.sigmoid() * outputs.centreness.sigmoid().unsqueeze(2),
            boxes_around(table, outputs.distances), at::cat({by_cell(values), table}, 2),
            mask_branch_(pyramid, {execution.kernels})};
  }

  Detections choose(const CellPredictions& cells, const ImageBatch& images, const Execution& execution) const override {
    constexpr double floor = 0.05;  // of a score's square
    return with_enough_rows(images, 100, std::sqrt(floor), [&](RowLimit limit) -> Limited {
      std::vector<Tensor> weakest;
      const Candidates best =
          best_by_level(cells.scores, pyramid_grids(images.canvas(), level_count), limit.objects, execution, weakest);
      const Tensor boxes = gather_rows(cells.boxes, best.cells);
      const Kept kept = nms(boxes, best.scores, best.class_indices,
                            {.iou = images.nms_iou.value_or(0.6), .min_score = floor, .limit = limit.rows});
      const Tensor rows = gather_rows(cells.mask_rows, select(best.cells, kept));
      Limited limited{{clip_boxes(select(boxes, kept), images.extents), select(best.scores, kept).sqrt(),
                       select(best.class_indices, kept), kept.valid.sum(1),
                       dynamic_masks(three_layer_head(), cells.mask_features, rows, images.canvas())}};
      if (!weakest.empty()) limited.cutoff = [weakest] { return at::cat(weakest, 1).amax(1).sqrt(); };
      return limited;
    });
  }

 private:
  /// The controller runs only at the instances' cells, since no other has a gradient.
  Tensor instance_rows(const std::vector<Tensor>& features, std::span<const CondInstTargets* const> targets,
                       const std::vector<MaskSlot>& slots, Kernels kernels) const {
    const std::vector<CellGrid> grids = pyramid_grids(targets[0]->scene.canvas, level_count);
    // Every level gives a patch for each slot, which is zero unless the instance is on that level.
    std::vector on_level(level_count, std::vector<int64_t>(slots.size(), -1));
    std::vector<int64_t> cells(slots.size());
    for (size_t i = 0; i < slots.size(); ++i) {
      if (slots[i].instance == MaskSlot::spare) continue;
      const Positive& instance = targets[slots[i].image]->instances[slots[i].instance];
      const CellGrid& grid = grids[instance.level];
      on_level[instance.level][i] = slots[i].image * pixel_count(grid.cells) + instance.cell - grid.first;
      cells[i] = instance.cell;
    }
    Tensor patches = patches_at(features[0], on_level[0]);
    for (size_t level = 1; level < on_level.size(); ++level)
      patches = patches + patches_at(features[level], on_level[level]);
    const Device device = store_.device();
    return at::cat({linear(patches.movedim(3, 1), controller_.plain(), kernels).to(at::kFloat),
                    cell_table(grids, device).index_select(0, upload(cells, device))},
                   1);
  }

  Options options_;
  int norm_group_;
  Parameters store_;
  Fpn fpn_;
  BoxHead box_head_;
  Layer controller_;
  MaskBranch mask_branch_;
};

Options options_on(int depth) {
  if (depth > 18) return {.depth = depth};
  return {.depth = 18,
          .channels = 96,
          .tower_depth = 2,
          .mask_width = 64,
          .mask_depth = 2,
          .mask_norm = Norm::group,
          .instances = 16};
}

template <int depth>
ModelSpec model_of(const std::string& suffix, const std::string& summary) {
  ModelSpec spec = resnet_model("condinst" + suffix, summary, depth, Task::masks,
                                [](const ModelDescription& description) -> std::unique_ptr<Detector> {
                                  return std::make_unique<CondInst>(options_on(depth), description);
                                });
  spec.optimizer.sgd.rate = 0.01;
  spec.recipe.norm_group = options_on(depth).mask_norm == Norm::batch ? 2 : 0;
  spec.recipe.masks_in_boxes = true;
  return spec;
}

std::optional<Recognition> recognise(const WeightsSource& source) {
  if (!source.has("controller.weight")) return std::nullopt;
  return Recognition{"condinst" + resnet_suffix(source),
                     source.rows_of("proposal_generator.fcos_head.cls_logits.bias")};
}

}  // namespace

Family family() {
  KeyScheme adelaidet = detectron2_resnet_scheme("AdelaiDet", 3);
  adelaidet.markers.emplace_back("controller.weight");
  adelaidet.assumptions.push_back({"mask_head.sizes_of_interest", "sizes for its levels", {64, 128, 256, 512, 1024}});
  adelaidet.spares = {"mask_branch.seg_head.", "mask_branch.logits.", "mask_head._iter"};  // these only train
  return {.title = "CondInst",
          .models = {model_of<18>("-lite", "boxes, and masks over the whole image: ResNet-18 and narrow heads"),
                     model_of<50>("-r50", "boxes, and masks over the whole image: ResNet-50 FPN"),
                     model_of<101>("-r101", "the same on ResNet-101")},
          .key_schemes = {adelaidet, resnet_classifier_scheme()},
          .recognise = recognise};
}

}  // namespace lanner::condinst
