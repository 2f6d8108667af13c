#include "lanner/inference/evaluation.h"

#include <map>

#include "lanner/base/packing.h"
#include "lanner/geometry/rle.h"

namespace lanner {
namespace {

/// Unless the split is crowded, no model gives more detections for an image.
constexpr int most_rows_of_a_model = 300;

Task judged_task(const ModelDescription& model, const Split& split) {
  const bool some_mask = std::ranges::any_of(split.images, [](const LabelledImage& image) {
    return std::ranges::any_of(image.objects, [](const Instance& object) { return has_mask(object.mask); });
  });
  return some_mask ? model.task : Task::boxes;
}

}  // namespace

Tally::Tally(const ModelDescription& model, const std::vector<Class>& own_classes, const Split& split,
             const std::vector<Class>& classes)
    : split_(split),
      size_(model.size),
      class_count_(static_cast<int>(classes.size())),
      task_(judged_task(model, split)) {
  std::map<std::string_view, int> indices;
  for (int i = 0; i < class_count_; ++i) indices.emplace(classes[i].name, i);
  for (const Class& own : own_classes)
    index_in_data_.push_back(indices.try_emplace(own.name, class_count_).first->second);
  // A list that grew would be held twice while it moves. What is reserved takes no memory until it is filled.
  const size_t most = split.images.size() * std::max(most_rows_of_a_model, detection_cap(truth_of(split)));
  detections_.reserve(most);
  if (has_masks(task_)) masks_.reserve(most);
}

void Tally::add(size_t image_index, std::vector<Instance> found) {
  const auto image = static_cast<int>(image_index);
  const auto truth = has_masks(task_) ? masked_truth_of(split_.images[image], image) : std::vector<MaskedTruth>();
  const size_t first_object = masks_.add_truth(truth);
  for (Instance& one : found) {
    const int class_index = index_in_data_[one.class_index];
    if (class_index == class_count_) continue;
    detections_.push_back({image, class_index, one.box, one.score});
    if (!has_masks(task_)) continue;
    Rle mask = one.rle() != nullptr ? std::get<Rle>(std::move(one.mask)) : Rle();
    const auto area = static_cast<double>(rle_area(mask));
    masks_.add_detection(truth, first_object, {{image, class_index}, std::move(mask), area});
  }
}

std::string Tally::bytes() const {
  std::string packed;
  pack(packed, detections_);
  masks_.pack_into(packed);
  return packed;
}

void Tally::add_packed(std::string_view bytes) {
  unpack(bytes, detections_);
  masks_.add_packed(bytes);
}

Evaluation Tally::evaluation() const {
  std::vector<double> scales;
  for (const LabelledImage& image : split_.images)
    scales.push_back(1.0 * resized(image.file.size, size_).width / image.file.size.width);
  const std::vector<TruthObject> truth = truth_of(split_);
  return {evaluate_boxes(truth, detections_, class_count_),
          has_masks(task_) ? std::optional(masks_.metrics(detections_, class_count_)) : std::nullopt,
          find_mistakes(truth, detections_, scales)};
}

int64_t tally_bytes(const Split& split, Task task, int64_t detections_in_an_image, int ranks) {
  constexpr int64_t bytes_for_an_image = 256;
  constexpr int64_t bytes_for_an_object = 256;
  constexpr int64_t bytes_for_a_match = 128;
  constexpr int64_t matches_of_an_object = 8;  // after NMS, few detections can overlap one object by half
  const auto stored = static_cast<int64_t>(sizeof(CompactObject) + (has_masks(task) ? sizeof(double) : 0));
  // Ranks also hold each other's detections as messages.
  const int64_t bytes_for_a_detection = stored * (ranks > 1 ? 4 : 1) + 5;
  int64_t bytes = 0;
  for (const LabelledImage& image : split.images) {
    const int64_t objects = std::ssize(image.objects);
    const int64_t matches = count_crowds(image) > 0 ? detections_in_an_image
                                                    : std::min(detections_in_an_image, matches_of_an_object * objects);
    bytes += bytes_for_an_image + objects * bytes_for_an_object + matches * bytes_for_a_match +
             detections_in_an_image * bytes_for_a_detection;
  }
  return bytes;
}

Tally evaluate_share(Inference inference, const Split& split, const std::vector<Class>& classes,
                     const Observer& observer) {
  const size_t rank = inference.plan.rank;
  const size_t ranks = inference.plan.ranks;
  std::vector<const ImageFile*> files;
  for (size_t index = rank; index < split.images.size(); index += ranks) files.push_back(&split.images[index].file);
  Tally tally(inference.description, inference.description.classes, split, classes);
  inference.options.detection_limit = detection_cap(truth_of(split));
  inference.task = tally.task();
  detect_each(inference, files, observer,
              [&](size_t own, std::vector<Instance> found) { tally.add(rank + own * ranks, std::move(found)); });
  return tally;
}

Evaluation evaluate_model(Inference inference, const Split& split, const std::vector<Class>& classes,
                          const Observer& observer) {
  return evaluate_share(std::move(inference), split, classes, observer).evaluation();
}

Evaluation evaluate_predictor(const Predictor& predictor, const std::vector<Class>& own_classes, const Split& split,
                              const std::vector<Class>& classes, const Observer& observer) {
  const auto refuse = [](const ImageFile&, const Error& error) { throw Error(error.failure(), error.diagnostics()); };
  Tally tally(predictor.description(), own_classes, split, classes);
  const int64_t limit = detection_cap(truth_of(split));
  predictor.detect_each(
      files_of(split),
      {.on_unreadable = refuse,
       .detection_limit = limit,
       .kept_bytes = tally_bytes(split, tally.task(), std::max<int64_t>(limit, most_rows_of_a_model), 1)},
      observer, [&](size_t image, std::vector<Instance> found) { tally.add(image, std::move(found)); });
  return tally.evaluation();
}

}  // namespace lanner
