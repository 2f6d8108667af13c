#include "lanner/models/families/rfdetr/checkpoints.h"

#include <fmt/ranges.h>

#include "lanner/models/families/rfdetr/parts.h"
#include "lanner/models/weights/weights.h"
#include "lanner/models/weights/weights_source.h"

namespace lanner::rfdetr {
namespace {

std::optional<double> setting(const WeightsSource& source, const std::string& key) {
  const auto numbers = source.numbers_at(key);
  return numbers && numbers->size() == 1 ? std::optional(numbers->front()) : std::nullopt;
}

/// No tensor shows the windows, which alone tell the two mask models apart. Without a setting, the size must.
const Variant& variant_in(const WeightsSource& source, int64_t patch, int64_t side) {
  const Task task = source.has("segmentation_head.bias") ? Task::masks : Task::boxes;
  int layers = 0;
  while (source.has(fmt::format("transformer.decoder.layers.{}.linear1.weight", layers))) ++layers;
  const int64_t queries = source.rows_of("query_feat.weight");
  auto windows = setting(source, "model_config.num_windows");
  if (!windows && has_masks(task)) windows = setting(source, "args.num_windows");
  std::vector<const Variant*> fitting;
  for (const Variant& one : variants) {
    if (one.task == task && one.patch == patch && one.layers == layers && group_count * one.queries == queries &&
        windows.value_or(one.windows) == one.windows)
      fitting.push_back(&one);
  }
  if (fitting.size() > 1 && std::erase_if(fitting, [&](const Variant* one) { return one->side != side; }) > 1) {
    fail(Failure::refused, "weights-mismatch",
         fmt::format("{} does not say how many windows its RF-DETR has, and its size, {}, is no model's usual one",
                     source.file().string(), side),
         "give the whole checkpoint that rfdetr wrote, which has its settings", {.file = source.file()});
  }
  if (!fitting.empty()) return *fitting[0];
  fail(Failure::refused, "weights-mismatch",
       fmt::format("{} is an RF-DETR that Lanner does not have: patches of {}, {} decoder layers, {} queries in all{}",
                   source.file().string(), patch, layers, queries,
                   windows ? fmt::format(", {} windows a side", *windows) : ""),
       "give a nano or small one, for boxes or masks, with its usual queries, groups and windows",
       {.file = source.file()});
}

/// Up to rfdetr 1.5, a checkpoint had all its settings in `args`, and `num_classes` counted every row of a class layer.
bool is_early_checkpoint(const WeightsSource& source) {
  return setting(source, "args.num_classes") == source.rows_of("class_embed.bias") &&
         !setting(source, "model_config.num_windows");
}

/// The class layers have a row that belongs to no class, unless there is a name for each row. It is the last, except
/// where classes are at their ids: in COCO's weights, and in early checkpoints.
void choose_classes(const WeightsSource& source, Recognition& found) {
  constexpr int64_t coco_rows = 91;
  const int64_t rows = source.rows_of("class_embed.bias");
  std::vector<std::string> names = source.listed_names();
  found.classes = rows - 1;
  const bool is_coco = rows == coco_rows && (names.empty() || (names.size() == 80 && names[0] == "person"));
  if (std::ssize(names) == rows) {
    found.classes = rows;
    found.background_last_in = "no layer";
  } else if (is_coco || is_early_checkpoint(source)) {
    found.first_class_id = 1;
    found.background_last_in = "";
  }
  if (is_coco || names.empty()) return;
  while (std::ssize(names) < found.classes)
    names.push_back(fmt::format("unused {}", found.first_class_id + std::ssize(names)));
  found.class_names = names;
}

}  // namespace

KeyScheme package_scheme() {
  return {
      .name = "rfdetr",
      .markers = {"backbone.0.encoder.encoder.embeddings.cls_token", "query_feat.weight"},
      .renames = {{"^backbone.0.encoder.encoder.", "^backbone."}, {"^backbone.0.projector.stages.0.", "^projector."}},
      .assumptions = {{"model_config.out_feature_indexes", "taps", {3, 6, 9, 12}},
                      {"model_config.sa_nheads", "heads", {8}},
                      {"model_config.ca_nheads", "heads", {16}},
                      {"model_config.group_detr", "groups", {group_count}},
                      {"model_config.bbox_reparam", "boxes", {1}},
                      {"model_config.lite_refpoint_refine", "boxes", {1}}},
      .spares = {"mask_token", "_kp_active_mask"},
      .background_last_in = "class_embed"};
}

std::optional<Recognition> recognise(const WeightsSource& source) {
  if (!source.has("query_feat.weight")) return std::nullopt;
  const int64_t patch = source.extent_of("backbone.embeddings.patch_embeddings.projection.weight", 2);
  const int64_t side = patch * std::lround(std::sqrt(source.extent_of("backbone.embeddings.position_embeddings", 1)));
  const Variant& variant = variant_in(source, patch, side);
  Recognition found{std::string(variant.name)};
  const double resolution =
      setting(source, is_early_checkpoint(source) ? "args.resolution" : "model_config.resolution").value_or(side);
  if (resolution >= SizeRule::smallest_side && resolution <= SizeRule::largest_side)
    found.sides = SizeRule{static_cast<int>(resolution), static_cast<int>(resolution)};
  choose_classes(source, found);
  return found;
}

}  // namespace lanner::rfdetr
