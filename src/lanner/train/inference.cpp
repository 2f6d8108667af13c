#include "lanner/train/inference.h"

#include <fmt/format.h>

#include <map>

#include "lanner/geometry/resample.h"
#include "lanner/geometry/rle.h"
#include "lanner/metrics/masks.h"
#include "lanner/train/loader.h"

namespace lanner {
namespace {

void add_masks(const MaskSource& masks, int64_t image, const Sample& sample, bool in_boxes, std::span<Found> found) {
  const Affine image_from_canvas = sample.placement.canvas_from_image.inverse();
  const Tensor frames = download(masks.frames[image]);
  for (int64_t first = 0; first < std::ssize(found); first += masks_at_once) {
    const Tensor maps = download(masks.maps(image, first, std::min(masks_at_once, std::ssize(found) - first)));
    const Size cells{static_cast<int>(maps.size(2)), static_cast<int>(maps.size(1))};
    for (int64_t i = 0; i < maps.size(0); ++i) {
      Found& one = found[first + i];
      one.mask =
          paste(values_of<float>(maps[i]), cells, image_from_canvas * box_at(frames, first + i), sample.file->size, in_boxes ? std::optional(one.box) : std::nullopt);
      if (masks.gives_boxes && rle_area(*one.mask) > 0) one.box = rle_bounds(*one.mask);
    }
  }
}

void detect_batch(const Inference& inference, std::span<const Sample> samples,
                  const std::function<void(const ImageFile*, std::vector<Found>)>& take) {
  ImageBatch images = upload_images(samples, Device(inference.plan.device));
  images.least_rows = inference.least_rows;
  const Detections detections = inference.model.detect(images, inference.plan.execution);
  const Tensor boxes = download(detections.boxes);
  const Tensor scores = download(detections.scores);
  const Tensor classes = download(detections.class_indices);
  const Tensor counts = download(detections.counts);
  for (int64_t image = 0; image < std::ssize(samples); ++image) {
    const Sample& sample = samples[image];
    const Affine image_from_canvas = sample.placement.canvas_from_image.inverse();
    const int64_t first = image * scores.size(1);
    std::vector<Found> found;
    for (int64_t row = first; row < first + values_of<int64_t>(counts)[image]; ++row) {
      const float score = values_of<float>(scores)[row];
      if (score < inference.least_score) break;
      found.push_back({static_cast<int>(values_of<int64_t>(classes)[row]), score,
                       clip(image_from_canvas * box_at(boxes, row), sample.file->size)});
    }
    if (inference.with_masks && detections.masks.maps) add_masks(detections.masks, image, sample, inference.description.conventions.masks_in_boxes, found);
    take(sample.file, std::move(found));
  }
}

bool has_any_mask(const Split& split) {
  return std::ranges::any_of(split.images, [](const LabelledImage& image) {
    return std::ranges::any_of(image.objects, [](const Object& object) { return has_mask(object.mask); });
  });
}

Evaluation evaluate_with(const std::string& model, const std::vector<Class>& own_classes, const Split& split,
                         const std::vector<Class>& classes,
                         const std::function<void(int64_t least_rows, bool with_masks, const TakeFound&)>& find_each) {
  std::vector<int> index_in_data;
  for (const Class& own : own_classes) {
    index_in_data.push_back(static_cast<int>(std::ranges::find(classes, own.name, &Class::name) - classes.begin()));
  }
  const std::vector<TruthObject> truth = truth_of(split);
  const ModelEntry* entry = find_model(model);
  const bool with_masks = entry != nullptr && entry->masks && has_any_mask(split);

  std::vector<ScoredObject> detections;
  MaskEvaluation masks;
  find_each(detection_cap(truth), with_masks, [&](size_t index, std::vector<Found> found) {
    const auto image = static_cast<int>(index);
    std::vector<MaskedDetection> masked;
    for (auto& [class_index, score, box, mask] : found) {
      if (index_in_data[class_index] == std::ssize(classes)) continue;
      detections.push_back({image, index_in_data[class_index], coco_box(box), score});
      if (!mask) continue;
      const auto area = static_cast<double>(rle_area(*mask));
      masked.push_back({detections.back(), std::move(*mask), area});
    }
    if (with_masks) masks.add_image(masked_truth_of(split.images[index], image), masked);
  });
  const auto class_count = static_cast<int>(classes.size());
  return {evaluate_boxes(truth, detections, class_count),
          with_masks ? std::optional(masks.metrics(class_count)) : std::nullopt};
}

}  // namespace

void detect_each(const Inference& inference, std::span<const ImageFile* const> images, const Observer& observer,
                 const TakeFound& take) {
  std::map<const ImageFile*, size_t> index_of;
  for (const ImageFile* image : images) index_of.emplace(image, index_of.size());
  std::vector<const ImageFile*> by_canvas(images.begin(), images.end());
  std::ranges::stable_sort(by_canvas, {},
                           [&](const ImageFile* image) { return canvas_for(image->size, inference.description.size); });

  size_t done = 0;
  const auto hand_over = [&](const ImageFile* image, std::vector<Found> found) {
    take(index_of.at(image), std::move(found));
    ++done;
    observer.progress({"evaluating", static_cast<double>(done) / static_cast<double>(images.size()),
                       fmt::format("{}/{}", done, images.size())});
  };
  const auto loader = plain_loader(by_canvas, inference.description, inference.plan);
  for_each_micro_batch(
      *loader, std::ssize(images), inference.plan.micro_batch,
      [&](std::span<const Sample> samples) {
        stop_if_asked(observer);
        detect_batch(inference, samples, hand_over);
      },
      [&](const Sample& sample) {
        inference.on_unreadable(*sample.file, sample.unreadable.value());
        hand_over(sample.file, {});
      });
}

std::vector<std::vector<Found>> detect_images(const Inference& inference, std::span<const ImageFile* const> images,
                                              const Observer& observer) {
  std::vector<std::vector<Found>> all(images.size());
  detect_each(inference, images, observer,
              [&](size_t image, std::vector<Found> found) { all[image] = std::move(found); });
  return all;
}

Evaluation evaluate_model(Inference inference, const Split& split, const std::vector<Class>& classes,
                          const Observer& observer) {
  const ModelDescription& description = inference.description;
  return evaluate_with(description.name, description.classes, split, classes,
                       [&](int64_t least_rows, bool with_masks, const TakeFound& take) {
                         inference.least_rows = least_rows;
                         inference.with_masks = with_masks;
                         detect_each(inference, files_of(split), observer, take);
                       });
}

Evaluation evaluate_finder(const Finder& finder, const std::vector<Class>& own_classes, const Split& split,
                           const std::vector<Class>& classes, const Observer& observer) {
  const auto refuse = [](const ImageFile&, const Error& error) { throw Error(error.failure(), error.diagnostics()); };
  return evaluate_with(finder.description().name, own_classes, split, classes,
                       [&](int64_t least_rows, bool /*with_masks*/, const TakeFound& take) {
                         finder.find_each(files_of(split), {refuse, least_rows}, observer, take);
                       });
}

Metrics evaluate_split(const Inference& inference, const Split& split, const std::vector<Class>& classes,
                       const Observer& observer) {
  return evaluate_model(inference, split, classes, observer).boxes.value();
}

}  // namespace lanner
