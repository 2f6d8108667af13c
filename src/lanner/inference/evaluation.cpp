#include "lanner/base/packing.h"
#include "lanner/geometry/rle.h"
#include "lanner/inference/detection.h"
#include "lanner/metrics/masks.h"

namespace lanner {
namespace {

/// As much of the model's task as the split has labels for.
Task judged_task(const ModelDescription& model, const Split& split) {
  const bool some_mask = std::ranges::any_of(split.images, [](const LabelledImage& image) {
    return std::ranges::any_of(image.objects, [](const Instance& object) { return has_mask(object.mask); });
  });
  return some_mask ? model.task : Task::boxes;
}

/// What some of a split's images add to its evaluation.
class Tally {
 public:
  Tally(const std::vector<Class>& own_classes, const Split& split, const std::vector<Class>& classes, Task task)
      : split_(split), class_count_(std::ssize(classes)), task_(task) {
    for (const Class& own : own_classes) {
      index_in_data_.push_back(static_cast<int>(std::ranges::find(classes, own.name, &Class::name) - classes.begin()));
    }
  }

  void add(size_t index, std::vector<Instance> found) {
    const auto image = static_cast<int>(index);
    std::vector<MaskedDetection> masked;
    for (Instance& one : found) {
      if (index_in_data_[one.class_index] == class_count_) continue;
      detections_.push_back({image, index_in_data_[one.class_index], coco_box(one.box), one.score});
      if (one.rle() == nullptr) continue;
      const auto area = static_cast<double>(rle_area(*one.rle()));
      masked.push_back({detections_.back(), std::get<Rle>(std::move(one.mask)), area});
    }
    if (has_masks(task_)) masks_.add_image(masked_truth_of(split_.images[index], image), masked);
  }

  std::string bytes() const {
    std::string packed;
    pack(packed, detections_);
    if (has_masks(task_)) masks_.pack_into(packed);
    return packed;
  }

 private:
  const Split& split_;
  int64_t class_count_;
  Task task_;
  std::vector<int> index_in_data_;
  std::vector<ScoredObject> detections_;
  MaskEvaluation masks_;
};

}  // namespace

std::string evaluate_share(Inference inference, const Split& split, const std::vector<Class>& classes,
                           const Observer& observer) {
  const size_t rank = inference.plan.rank;
  const size_t ranks = inference.plan.ranks;
  std::vector<const ImageFile*> files;
  for (size_t index = rank; index < split.images.size(); index += ranks) files.push_back(&split.images[index].file);
  inference.options.detection_limit = detection_cap(truth_of(split));
  inference.task = judged_task(inference.description, split);
  Tally tally(inference.description.classes, split, classes, *inference.task);
  detect_each(inference, files, observer,
              [&](size_t own, std::vector<Instance> found) { tally.add(rank + own * ranks, std::move(found)); });
  return tally.bytes();
}

Evaluation evaluate_shares(const std::vector<std::string>& shares, const Split& split,
                           const std::vector<Class>& classes, std::optional<SizeRule> size) {
  std::vector<ScoredObject> detections;
  std::optional<MaskEvaluation> masks;
  for (std::string_view share : shares) {
    unpack(share, detections);
    if (!share.empty()) (masks ? *masks : masks.emplace()).add_packed(share);
  }
  const auto class_count = static_cast<int>(classes.size());
  std::vector<double> scales;
  for (const LabelledImage& image : split.images) {
    if (size) scales.push_back(1.0 * resized(image.file.size, *size).width / image.file.size.width);
  }
  const std::vector<TruthObject> truth = truth_of(split);
  return {evaluate_boxes(truth, detections, class_count),
          masks ? std::optional(masks->metrics(class_count)) : std::nullopt, find_mistakes(truth, detections, scales)};
}

Evaluation evaluate_model(Inference inference, const Split& split, const std::vector<Class>& classes,
                          const Observer& observer) {
  const SizeRule size = inference.description.size;
  return evaluate_shares({evaluate_share(std::move(inference), split, classes, observer)}, split, classes, size);
}

Evaluation evaluate_predictor(const Predictor& predictor, const std::vector<Class>& own_classes, const Split& split,
                              const std::vector<Class>& classes, const Observer& observer) {
  const auto refuse = [](const ImageFile&, const Error& error) { throw Error(error.failure(), error.diagnostics()); };
  Tally tally(own_classes, split, classes, judged_task(predictor.description(), split));
  predictor.detect_each(files_of(split), {refuse, detection_cap(truth_of(split))}, observer,
                        [&](size_t image, std::vector<Instance> found) { tally.add(image, std::move(found)); });
  return evaluate_shares({tally.bytes()}, split, classes, predictor.description().size);
}

}  // namespace lanner
