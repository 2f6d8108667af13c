// RF-DETR: a transformer decoder on a DINOv2 that learns too.

#include <fmt/format.h>

#include "lanner/models/families/rfdetr/checkpoints.h"
#include "lanner/models/families/rfdetr/model.h"

namespace lanner::rfdetr {
namespace {

/// The backbone learns more slowly than the rest, and each block more slowly than the next.
std::vector<ParameterGroup> rate_groups() {
  constexpr double backbone = 0.735;
  constexpr double by_block = 0.8;
  std::vector<ParameterGroup> groups{{"backbone.embeddings.", backbone * std::pow(by_block, Dinov2::depth + 2), false}};
  for (int block = 0; block < Dinov2::depth; ++block) {
    groups.push_back({fmt::format("backbone.encoder.layer.{}.", block),
                      backbone * std::pow(by_block, Dinov2::depth + 1 - block), false});
  }
  groups.insert(groups.end(),
                {{"backbone.", backbone, false}, {"transformer.decoder.", 0.7}, {"query_feat.", 1, false}});
  return groups;
}

template <size_t index>
ModelSpec model_of(const char* summary, PublishedFile coco, bool leads_on_a_gpu = false) {
  constexpr Variant variant = variants[index];
  PublishedWeights backbone = dinov2_weights();
  backbone.rate_scale = 4;
  coco.name = "model.safetensors";
  return {.name = std::string(variant.name),
          .summary = summary,
          .task = variant.task,
          .size = {variant.side, variant.side, Sizing::shared, Resize::stretch, variant.patch * variant.windows},
          .weights = {{.name = "coco", .title = "COCO", .origin = "Roboflow's", .licence = "Apache-2.0", .file = coco},
                      backbone},
          .recipe = {.batch = 4,
                     .largest_batch = 16,
                     .epochs = 50,
                     .fewest_steps = 2000,
                     .average = true,
                     .masks_in_boxes = has_masks(variant.task),
                     .foreign_optimizer = OptimizerKind::adamw},
          .optimizer = {.adamw = {.rate = 2e-4, .scratch_rate = 8e-4, .weight_decay = 1e-4},
                        .groups = rate_groups(),
                        .max_gradient_norm = 0.1},
          .build = [](const ModelDescription& description) -> std::unique_ptr<Detector> {
            return std::make_unique<RfDetr>(variants[index], description);
          },
          .most_objects = variant.queries,
          .leads_on_a_gpu = leads_on_a_gpu};
}

}  // namespace

Family family() {
  return {
      .title = "RF-DETR",
      .models = {model_of<0>("boxes: a transformer on DINOv2, with no NMS",
                             {.sha256 = "497b1dbcc8f9d115b806fb82d140d7e22e5b5c3fba45abefef39dd4f99c1f737",
                              .repository = "Roboflow/rf-detr-nano",
                              .revision = "9f201577d9415f0378084748d27e68586e6b3600"}),
                 model_of<1>("the same, larger: the default on a GPU",
                             {.sha256 = "2bfab2fa5f5fcc4870e756c8dc8d2d5acca3a68ffcc0f7e84972661873eb5a1d",
                              .repository = "Roboflow/rf-detr-small",
                              .revision = "3bdc465063270f99769da5a1b4c00c68bd2d439d"},
                             true),
                 model_of<2>("masks over the whole image, with no NMS", {.repository = "Roboflow/rf-detr-seg-nano"}),
                 model_of<3>("the same, larger: the default on a GPU", {.repository = "Roboflow/rf-detr-seg-small"},
                             true)},
      .key_schemes = {package_scheme()},
      .recognise = recognise,
      .export_notes = {.why_no_raw_form = "decodes queries, and has no grid of cells"},
      .starts_strictly = true};
}

}  // namespace lanner::rfdetr
