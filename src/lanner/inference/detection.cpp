#include "lanner/inference/detection.h"

#include <fmt/format.h>

#include <map>

#include "lanner/base/units.h"
#include "lanner/geometry/resample.h"
#include "lanner/geometry/rle.h"
#include "lanner/inference/batches.h"
#include "lanner/inference/found_shapes.h"
#include "lanner/ops/oriented.h"
#include "lanner/runtime/tensor.h"

namespace lanner {
namespace {

void add_masks(const Inference& inference, const MaskSource& masks, const Tensor& frames,
               std::span<const Sample> samples, std::vector<std::vector<Instance>>& found) {
  struct Chunk {
    int64_t image;
    int64_t first;
    Tensor maps;
  };
  // A device's maps are fetched many at a time, since each fetch waits for it.
  const Device device = masks.frames.device();
  const size_t most_bytes = device.is_cpu() ? 0 : 128 * mebibyte;
  std::vector<Chunk> chunks;
  size_t bytes = 0;
  const auto paste_chunks = [&] {
    if (!chunks.empty()) finish_downloads(device);
    for (const auto& [image, first, maps] : std::exchange(chunks, {})) {
      const Sample& sample = samples[image];
      const Size cells{static_cast<int>(maps.size(2)), static_cast<int>(maps.size(1))};
      for (int64_t i = 0; i < maps.size(0); ++i) {
        Instance& one = found[image][first + i];
        const Box frame = sample.placement.canvas_from_image.inverse() * box_at(frames[image], first + i);
        const bool in_box = inference.description.conventions.masks_in_boxes;
        one.mask = paste(values_of<float>(maps[i]), cells, frame, sample.file->size,
                         in_box ? std::optional(one.box) : std::nullopt);
        if (masks.gives_boxes && rle_area(*one.rle()) > 0) one.box = rle_bounds(*one.rle());
      }
    }
    bytes = 0;
  };
  for (int64_t image = 0; image < std::ssize(found); ++image) {
    for (int64_t first = 0; first < std::ssize(found[image]); first += masks_at_once) {
      const int64_t count = std::min(masks_at_once, std::ssize(found[image]) - first);
      const Tensor maps = masks.maps(image, rows_from(first, count));
      bytes += chunks.emplace_back(image, first, begin_download(masks.are_logits ? maps + 0.5 : maps)).maps.nbytes();
      if (bytes > most_bytes) paste_chunks();
    }
  }
  paste_chunks();
}

void add_keypoints(const Inference& inference, const Detections& detections, std::span<const Sample> samples,
                   std::vector<std::vector<Instance>>& found) {
  std::vector<std::tuple<int64_t, int64_t, Tensor>> chunks;
  for (int64_t image = 0; image < std::ssize(found); ++image) {
    for (int64_t first = 0; first < std::ssize(found[image]); first += masks_at_once) {
      const int64_t count = std::min(masks_at_once, std::ssize(found[image]) - first);
      chunks.emplace_back(image, first, begin_download(detections.keypoints(image, rows_from(first, count))));
    }
  }
  if (!chunks.empty()) finish_downloads(detections.boxes.device());
  for (const auto& [image, first, points] : chunks) {
    for (int64_t i = 0; i < points.size(0); ++i) {
      Instance& one = found[image][first + i];
      one.pose = pose_in(points[i], inference.description.classes[one.class_index],
                         samples[image].placement.canvas_from_image.inverse(), samples[image].file->size);
    }
  }
}

/// Nothing if a score is not a number, unless that is allowed.
std::optional<std::vector<std::vector<Instance>>> detect_batch(const Inference& inference,
                                                               std::span<const Sample> samples, bool allows_nan,
                                                               const Observer& observer) {
  const Device device(inference.plan.device);
  ImageBatch images = upload_images(samples, device);
  const PredictorOptions& options = inference.options;
  images.detection_limit = std::max(options.detection_limit, inference.description.detection_limit);
  images.complete_from = options.complete_from;
  images.enough_rows = options.enough_rows;
  images.nms_iou = options.nms_iou;
  images.row_per_class = options.row_per_class;
  images.assumed_objects = options.assumed_objects;
  images.in_8_bits = inference.description.in_8_bits;
  images.score_total = images.extents.new_zeros({});
  const Detections detections = inference.model.detect(images, inference.plan.execution);
  const bool with_masks = detections.masks.maps && (!inference.task || has_masks(*inference.task));
  const Tensor boxes = begin_download(detections.boxes);
  const Tensor scores = begin_download(detections.scores);
  const Tensor classes = begin_download(detections.class_indices);
  const Tensor counts = begin_download(detections.counts);
  const Tensor frames = with_masks ? begin_download(detections.masks.frames) : Tensor();
  const Tensor oriented = detections.oriented.defined() ? begin_download(detections.oriented) : Tensor();
  const Tensor total = begin_download(images.score_total);
  finish_downloads(device);
  if (!allows_nan && !std::isfinite(values_of<float>(total)[0])) return std::nullopt;
  std::vector<std::vector<Instance>> found(samples.size());
  for (int64_t image = 0; image < std::ssize(samples); ++image) {
    const Sample& sample = samples[image];
    const Affine image_from_canvas = sample.placement.canvas_from_image.inverse();
    const int64_t first = image * scores.size(1);
    for (int64_t row = first; row < first + values_of<int64_t>(counts)[image]; ++row) {
      const float score = values_of<float>(scores)[row];
      const bool is_past_limit = row - first >= detections.first_limit && score < options.complete_from.value_or(0);
      if (score < options.min_score || is_past_limit ||
          (options.assumed_objects > 0 && row - first == options.assumed_objects))
        break;
      found[image].push_back({.class_index = static_cast<int>(values_of<int64_t>(classes)[row]),
                              .box = clip(image_from_canvas * box_at(boxes, row), sample.file->size),
                              .score = score});
      if (oriented.defined())
        orient(found[image].back(), image_from_canvas * oriented_box_at(oriented, row), sample.file->size);
    }
  }
  if (detections.is_cut_short) {
    const auto fullest = std::ranges::max_element(found, {}, &std::vector<Instance>::size);
    observer.diagnostic(capped_warning(*samples[fullest - found.begin()].file, std::ssize(*fullest),
                                       "give --tile, so that each part of it has fewer, or a higher --threshold"));
  }
  if (with_masks) add_masks(inference, detections.masks, frames, samples, found);
  if (detections.keypoints && inference.task.value_or(Task::keypoints) == Task::keypoints)
    add_keypoints(inference, detections, samples, found);
  return found;
}

/// Goes over to fp32 where half precision gives NaN, and says what cannot be mended.
class BatchDetector {
 public:
  BatchDetector(Inference inference, const Observer& observer)
      : inference_(std::move(inference)), observer_(observer) {}

  std::vector<std::vector<Instance>> detect(std::span<const Sample> samples) {
    while (true) {
      if (auto found = detect_batch(inference_, samples, allows_nan_, observer_)) return std::move(*found);
      const Precision precision = std::exchange(inference_.plan.execution.precision, Precision::fp32);
      allows_nan_ = precision == Precision::fp32;
      observer_.diagnostic(
          {.code = allows_nan_ ? "scores-not-finite" : "redone-in-fp32",
           .severity = Severity::warning,
           .message = fmt::format("the model gives NaN or infinity in {}, so {}", name_of(precision),
                                  allows_nan_ ? "objects are missed" : "these images and the rest are done in fp32"),
           .help = allows_nan_ ? "use weights from before their run diverged" : "--precision fp32 spares the first try",
           .examples = {{.file = samples[0].file->path}}});
    }
  }

 private:
  Inference inference_;
  const Observer& observer_;
  bool allows_nan_ = false;
};

}  // namespace

Diagnostic capped_warning(const ImageFile& image, int64_t limit, std::string help) {
  Diagnostic warning{
      .code = "detections-capped",
      .severity = Severity::warning,
      .message = fmt::format("the model can give no more than {} for an image, so objects may be missing",
                             count_of(limit, "detection")),
      .help = std::move(help)};
  if (!image.path.empty()) warning.examples.push_back({.file = image.path});
  return warning;
}

void detect_each(const Inference& inference, std::span<const ImageFile* const> images, const Observer& observer,
                 const TakeDetections& take) {
  std::map<const ImageFile*, size_t> index_of;
  for (const ImageFile* image : images) index_of.emplace(image, index_of.size());
  std::vector<const ImageFile*> by_canvas(images.begin(), images.end());
  std::ranges::stable_sort(by_canvas, {},
                           [&](const ImageFile* image) { return canvas_for(image->size, inference.description.size); });

  BatchDetector detector(inference, observer);
  size_t done = 0;
  const auto hand_over = [&](const ImageFile* image, std::vector<Instance> found) {
    take(index_of.at(image), std::move(found));
    ++done;
    observer.progress({"evaluating", static_cast<double>(done) / static_cast<double>(images.size()),
                       fmt::format("{}/{}", done, images.size())});
  };
  const auto loader = inference.loader ? inference.loader(by_canvas, inference.plan)
                                       : plain_loader(by_canvas, inference.description, inference.plan);
  for_each_micro_batch(
      *loader, std::ssize(images), inference.plan.micro_batch,
      [&](std::span<const Sample> samples) {
        stop_if_asked(observer);
        std::vector<std::vector<Instance>> found = detector.detect(samples);
        for (size_t i = 0; i < samples.size(); ++i) hand_over(samples[i].file, std::move(found[i]));
      },
      [&](const Sample& sample) {
        inference.options.on_unreadable(*sample.file, sample.unreadable.value());
        hand_over(sample.file, {});
      });
}

std::vector<std::vector<Instance>> detect_images(const Inference& inference, std::span<const ImageFile* const> images,
                                                 const Observer& observer) {
  std::vector<std::vector<Instance>> all(images.size());
  detect_each(inference, images, observer,
              [&](size_t image, std::vector<Instance> found) { all[image] = std::move(found); });
  return all;
}

}  // namespace lanner
