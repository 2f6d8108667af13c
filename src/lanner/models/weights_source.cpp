#include "lanner/models/weights_source.h"

#include <ATen/ops/cat.h>
#include <fmt/format.h>

#include <set>

#include "lanner/base/json.h"
#include "lanner/dataset/input/text.h"
#include "lanner/models/catalog.h"
#include "lanner/models/coco_classes.h"
#include "lanner/models/weights.h"

namespace lanner {
namespace {

constexpr int64_t most_classes_in_a_file = 100'000;

/// Without what wrappers such as DistributedDataParallel put before every name.
std::map<std::string, std::string> unwrapped_names(const TensorFile& tensors) {
  std::map<std::string, std::string> names;
  for (const TensorEntry& entry : tensors.entries()) {
    std::string_view name = entry.name;
    for (const std::string_view wrapper : {"model.", "module.", "_orig_mod.", "module."}) {
      if (name.starts_with(wrapper)) name.remove_prefix(wrapper.size());
    }
    names.emplace(name, entry.name);
  }
  return names;
}

const KeyScheme& scheme_of(const std::map<std::string, std::string>& names, const fs::path& file) {
  for (const KeyScheme& scheme : key_schemes()) {
    if (std::ranges::all_of(scheme.markers, [&](const std::string& name) { return names.contains(name); }))
      return scheme;
  }
  fail(Failure::refused, "weights-mismatch",
       fmt::format(
           "{} holds no model that Lanner knows: {}", file.string(),
           names.empty() ? "it has no tensors" : "its tensors have names such as " + excerpt_of(names.begin()->first)),
       "give a ResNet, a ResNet-FPN from torchvision, detectron2, maskrcnn-benchmark or AdelaiDet, or YOLOv6 N or S",
       {.file = file});
}

/// COCO's where there are as many, and else the trainer's own numbers.
std::vector<Class> guessed_classes(int64_t count, int64_t first_id) {
  if (count == 80 || count == 90) return coco_classes(count == 90);
  std::vector<Class> classes;
  for (int64_t id = first_id; id < first_id + count; ++id) classes.push_back({std::to_string(id), id});
  return classes;
}

}  // namespace

WeightsSource::WeightsSource(const fs::path& file) : tensors_(open_tensor_file(file)) {
  const auto names = unwrapped_names(*tensors_);
  if (!is_lanners()) scheme_ = scheme_of(names, file);
  for (const auto& [name, theirs] : names) their_names_.emplace(scheme_.own_name(name), theirs);
  if (scheme_.backbone_only) return;
  description_ = is_lanners() ? description_from(tensors_->metadata(), file) : infer_description();
}

int64_t WeightsSource::rows_of(const std::string& name) const {
  const TensorEntry* entry = has(name) ? tensors_->find(their_names_.at(name)) : nullptr;
  return entry == nullptr || entry->shape.empty() ? 0 : entry->shape[0];
}

ModelDescription WeightsSource::infer_description() const {
  const std::string depth = has("backbone.body.layer3.22.conv1.weight") ? "-r101" : "-r50";
  ModelDescription description{.conventions = scheme_.conventions, .is_foreign = true, .classes_are_guessed = true};
  int64_t classes = 0;
  int64_t first_id = 0;
  if (classes = rows_of("detect.cls_preds.0.bias"); classes > 0) {
    description.name = rows_of("backbone.stem.rbr_dense.conv.weight") > 16 ? "yolov6-s" : "yolov6-n";
    description.norm = Norm::batch;
  } else if (classes = rows_of("ins_head.cate_pred.bias"); classes > 0) {
    description.name = "solov2" + depth;
  } else if (classes = rows_of("proposal_generator.fcos_head.cls_logits.bias"); classes > 0) {
    description.name = "condinst" + depth;
  } else {
    description.name = (has("roi_heads.mask_predictor.conv5_mask.weight") ? "mask-rcnn" : "faster-rcnn") + depth;
    classes = rows_of("roi_heads.box_predictor.cls_score.bias") - 1;
    first_id = scheme_.background_last ? 0 : 1;
  }
  if (classes > most_classes_in_a_file) refuse_mismatch(file(), fmt::format("it has {} classes", classes));
  description.size = find_model(description.name)->size;
  description.size.sizing = scheme_.sizing;
  description.classes = guessed_classes(classes, first_id);  // none, if its class layers were cut off
  const auto listed = tensors_->metadata().find("names");
  if (listed == tensors_->metadata().end()) return description;
  const Json names = Json::parse(listed->second, nullptr, false);
  if (names.is_array() && std::ssize(names) == classes && std::ranges::all_of(names, &Json::is_string)) {
    for (int64_t i = 0; i < classes; ++i) description.classes[i] = {names[i], i};
    description.classes_are_guessed = false;
  }
  return description;
}

Tensor WeightsSource::read(const Parameter& parameter) const {
  if (!has(parameter.name)) {
    refuse_mismatch(file(),
                    fmt::format("read as weights from {}, it has nothing for {}", scheme_.name, parameter.name));
  }
  const bool moves_background = parameter.per_class && parameter.background_rows > 0 && scheme_.background_last;
  const bool has_background = !moves_background || parameter.name.find(".cls_score.") != std::string::npos;
  const int64_t class_rows = description_ ? parameter.rows_per_class * std::ssize(description_->classes) : 0;
  std::vector<int64_t> shape = parameter.stored_shape();
  if (parameter.per_class) shape[0] = class_rows + (has_background ? parameter.background_rows : 0);
  Tensor values = read_floats(*tensors_, their_names_.at(parameter.name), shape);
  if (moves_background) {
    const Tensor background =
        has_background ? values.slice(0, class_rows) : values.narrow(0, 0, parameter.background_rows) * 0;
    values = at::cat({background, values.narrow(0, 0, class_rows)});
  }
  shape = parameter.shape;
  shape[0] = values.size(0);
  return values.view(shape);
}

std::vector<std::string> WeightsSource::left_over(const Parameters& store, std::string_view own_prefix) const {
  std::set<std::string> used;
  for (const Parameter& parameter : store.all()) used.insert(parameter.name);
  std::vector<std::string> names;
  for (const auto& [own, theirs] : their_names_) {
    if (own.starts_with(own_prefix) && !used.contains(own) && !is_dispensable(own)) names.push_back(excerpt_of(theirs));
  }
  return names;
}

}  // namespace lanner
