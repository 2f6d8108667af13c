// One small head, on the features of a frozen DINOv2 or on a MobileNet that those teach.

#include "lanner/models/backbones/mobilenet.h"
#include "lanner/models/families/quick/detector.h"
#include "lanner/models/families/quick/encoder.h"

namespace lanner::quick {
namespace {

template <Task task>
ModelSpec quick_model(const std::string& name, const std::string& summary) {
  constexpr bool ends_at_boxes = task == Task::boxes || task == Task::oriented;
  PublishedWeights weights = dinov2_weights();
  weights.optimizer = OptimizerKind::muon;
  return {.name = name,
          .summary = summary,
          .task = task,
          .suits_a_cpu = true,
          .size = {512, 512},
          .weights = {weights},
          .recipe = {.epochs = 60,
                     .fewest_steps = 3000,
                     .augmentations = {.flip = true, .scale = true, .color = true, .paste = ends_at_boxes},
                     .edges = ends_at_boxes,
                     .norm_group = 4,
                     .scratch_norm = Norm::batch,
                     .pretrained_norm = Norm::batch,
                     .optimizer = OptimizerKind::muon,
                     .fewest_steps_between_evaluations = 2000},
          .optimizer = {.adamw = {.scratch_rate = 0.006, .muon_weight_decay = 0.6},
                        .groups = {{.prefix = "backbone.", .rate_scale = 0.01, .suits_muon = false}},
                        .statistics_momentum = 0.02},
          .build = [](const ModelDescription& description) { return build_detector(description, task, false); },
          .encoder = EncoderCosts{.token_flops = 24.0 * Dinov2::width * Dinov2::width * Dinov2::depth,
                                  .pair_flops = 4.0 * Dinov2::width * Dinov2::depth,
                                  .channels = Encoder::tap_channels,
                                  .heads = {{usual_width, 3e6}, {128, 6.5e6}}}};
}

template <Task task>
ModelSpec live_model(const std::string& name, const std::string& summary) {
  ModelSpec spec = quick_model<task>(name, summary);
  spec.weights = {mobilenet_weights()};
  spec.weights[0].optimizer = OptimizerKind::muon;
  spec.recipe.epochs = 200;
  spec.recipe.fewest_steps = 6000;
  spec.recipe.augmentations.paste = spec.recipe.edges = false;
  spec.recipe.norm_group = 8;
  spec.optimizer.adamw.muon_weight_decay = 0.2;
  // AdamW moves a weight five times as far as Muon does, which would soon undo what the backbone has learned.
  spec.optimizer.groups = {{.prefix = "backbone.", .rate_scale = 0.22, .adamw_weight_scale = 0.2},
                           {.prefix = "pupil.", .suits_muon = false}};
  spec.build = [](const ModelDescription& description) { return build_detector(description, task, true); };
  spec.encoder.reset();
  spec.pupil = PupilCosts{.channels = Dinov2::width, .head_width = usual_width, .pixel_flops = 50e3};
  return spec;
}

}  // namespace

Family family() {
  return {.title = "Quick",
          .models = {quick_model<Task::boxes>("quick",
                                              "boxes: a small head on a frozen DINOv2, the best in minutes on a CPU"),
                     quick_model<Task::masks>("quick-seg", "the same with masks within boxes"),
                     quick_model<Task::keypoints>("quick-pose", "the same with keypoints"),
                     quick_model<Task::oriented>("quick-obb", "the same with oriented boxes"),
                     live_model<Task::boxes>("live", "boxes: that head on a MobileNet, for the speed of a camera"),
                     live_model<Task::masks>("live-seg", "the same with masks within boxes"),
                     live_model<Task::keypoints>("live-pose", "the same with keypoints"),
                     live_model<Task::oriented>("live-obb", "the same with oriented boxes")},
          .key_schemes = {dinov2_scheme(), mobilenet_scheme()},
          .export_notes = {.why_no_raw_form = "refines its boxes in a second stage",
                           .raw_options = "--model live --refiner off"}};
}

}  // namespace lanner::quick
